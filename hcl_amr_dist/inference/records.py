"""The fields of an output record, which the command line, the server and the integrations share."""

from collections.abc import Container
from typing import Any

from hcl_amr_dist.amr.graph import Graph, deinvert_edge
from hcl_amr_dist.parse_options import ParseOptions

Record = dict[str, Any]


def build_span_fields(document_id: str, sentence_index: int, span: tuple[int, int]) -> Record:
    """Return the fields that locate a sentence in its line, row or document."""
    return {"paragraph": document_id, "sentence_index": sentence_index, "start": span[0], "end": span[1]}


def rename_input_column(name: str, output_names: Container[str], input_names: Container[str]) -> str:
    """Return the output name of an input's column, with `input_` prepended until it is unique.

    >>> rename_input_column("status", ["status"], ["status", "input_status"])
    'input_input_status'
    """
    new_name = name
    while new_name.strip() in output_names or (new_name != name and new_name in input_names):
        new_name = f"input_{new_name}"
    return new_name


def build_triples(graph: Graph | None) -> list[list[str]]:
    """Return `[source, role, target]` for each concept, edge and attribute. Inverse roles are deinverted.

    >>> from hcl_amr_dist.amr.graph import Node
    >>> build_triples(Graph("b", {"b": Node("boy", [(":ARG0-of", "g")]), "g": Node("go-02", [])}))
    [['b', ':instance', 'boy'], ['g', ':ARG0', 'b'], ['g', ':instance', 'go-02']]
    """
    triples = []
    for variable, (concept, branches) in graph.nodes.items() if graph else ():
        triples.append([variable, ":instance", concept])
        for role, target in branches:
            is_edge = graph and target in graph.nodes
            triples.append(
                list(deinvert_edge(variable, role, target) if is_edge else (variable, role, target))
            )
    return triples


def build_arrow_types(options: ParseOptions) -> dict[str, Any]:
    """Return the Arrow type of each field that the parser produces with these options."""
    import pyarrow as pa

    text = pa.string()
    integer = pa.int32()
    graph_fields = {"penman": text, "confidence": pa.float64(), "warnings": pa.list_(text)}
    types = {"sentence": text, "status": text, **graph_fields}
    if options.n_best > 1:
        types["n_best"] = pa.list_(pa.struct(graph_fields))
    if options.align:
        fields = {"variable": text, "role": text, "label": text, "start": integer, "end": integer}
        types["tokens"] = pa.list_(text)
        types["alignments"] = pa.list_(pa.struct(fields | {"tokens": pa.list_(integer)}))
    if options.triples:
        types["triples"] = pa.list_(pa.list_(text))
    return types
