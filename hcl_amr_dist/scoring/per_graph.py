"""Writing each pair's scores as a table."""

import json
from collections.abc import Iterator
from typing import Any

from hcl_amr_dist.reporting.table_formats import format_csv_table
from hcl_amr_dist.scoring.results import BREAKDOWN_DIMENSIONS, Comparison
from hcl_amr_dist.storage.outputs import open_text_output
from hcl_amr_dist.storage.paths import StoragePath

PER_GRAPH_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")


def write_per_graph_scores(comparison: Comparison, output: str) -> None:
    """Write one record for each pair: CSV or TSV by the suffix of `output`, and otherwise JSON Lines."""
    records = list(_iterate_records(comparison))
    delimiter = {".csv": ",", ".tsv": "\t"}.get(StoragePath(output).format_suffix)
    with open_text_output(output, comparison.input_paths) as file:
        if delimiter:
            file.write(
                format_csv_table(list(records[0]), (list(record.values()) for record in records), delimiter)
            )
        else:
            file.writelines(f"{json.dumps(record)}\n" for record in records)


def _iterate_records(comparison: Comparison) -> Iterator[dict[str, Any]]:
    for system in comparison.systems:
        for pair in system.pairs:
            gold = pair.gold
            assert gold.graph is not None
            record: dict[str, Any] = {
                "system": system.name,
                "id": gold.id,
                "line": gold.line,
                "sentence": gold.sentence,
            }
            record |= {
                name: dimension.measure_graph(gold.graph) for name, dimension in BREAKDOWN_DIMENSIONS.items()
            }
            record |= {
                "matched": pair.smatch.matched,
                "gold": pair.smatch.gold,
                "predicted": pair.smatch.predicted,
            }
            record["exact"] = all(counts.exact for counts in pair.counts.values())
            for metric, counts in pair.counts.items():
                record[f"{metric}_f1"] = round(counts.f1, 6) if counts.gold or counts.predicted else None
            yield record
