"""The result files of a sweep: the ranked table, the trial records, the plots and the best config."""

import json
from collections.abc import Sequence
from pathlib import Path

import yaml

from hcl_amr_dist.reporting.table_formats import write_table_files
from hcl_amr_dist.sweep.plotting import save_figure
from hcl_amr_dist.sweep.results import PointResult, build_results_table, find_best_trial, rank_points
from hcl_amr_dist.sweep.space import Sweep


def write_report(sweep: Sweep, point_results: Sequence[PointResult], output_directory: Path) -> None:
    """Write the result files to `output_directory`. At least one trial must have finished."""
    ranked_results = rank_points(point_results)
    best_config = sweep.build_config(ranked_results[0].point, find_best_trial(point_results).seed)
    text_by_filename = {
        "results.json": json.dumps([result.to_record() for result in ranked_results], indent=1),
        "best.yaml": yaml.safe_dump(best_config.model_dump(), sort_keys=False, allow_unicode=True),
    }
    for filename, text in text_by_filename.items():
        (output_directory / filename).write_text(text, encoding="utf-8")
    write_table_files(output_directory / "results", *build_results_table(point_results))
    save_figure(sweep, point_results, output_directory / "settings.png")
