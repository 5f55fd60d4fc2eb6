"""The self-contained HTML report: tables, breakdown plots, and drawings of the lowest-scoring pairs."""

import io
import os
from dataclasses import dataclass
from itertools import cycle

import matplotlib
from matplotlib.figure import Figure

from hcl_amr_dist.amr.graph import Graph, GraphElement
from hcl_amr_dist.choices import Convention
from hcl_amr_dist.scoring import amr_evaluation
from hcl_amr_dist.scoring.results import BREAKDOWN_DIMENSIONS, Comparison, ScoredPair, Scores
from hcl_amr_dist.scoring.summaries import (
    build_breakdown_table,
    build_score_tables,
    format_f1,
    format_system_titles,
)
from hcl_amr_dist.scoring.triples import (
    invert_mapping,
    locate_triples,
)
from hcl_amr_dist.storage.outputs import open_text_output
from hcl_amr_dist.visualization.rendering import describe_size_limit, draw_graph
from hcl_amr_dist.visualization.templating import render_template

_WORST_PAIR_COUNT = 20
_FALSE_NEGATIVE_COLOR = "#1d4ed8"
_FALSE_POSITIVE_COLOR = "#b91c1c"


@dataclass(frozen=True, slots=True)
class _GraphPanel:
    penman: str
    svg: str | None  # None if the graph is too large to draw.


@dataclass(frozen=True, slots=True)
class _PairDiff:
    pair: ScoredPair
    formatted_f1: str
    gold_panel: _GraphPanel
    predicted_panel: _GraphPanel


def write_report(results: Scores | Comparison, path: str | os.PathLike[str]) -> None:
    """Write the HTML report for the return value of `score` or `compare`."""
    comparison = Comparison([results], []) if isinstance(results, Scores) else results
    breakdowns = [
        (_plot_breakdown(comparison, name), build_breakdown_table(comparison, name))
        for name in BREAKDOWN_DIMENSIONS
    ]
    system_sections = [
        (title, system, _build_worst_pair_diffs(system))
        for title, system in zip(format_system_titles(comparison), comparison.systems, strict=True)
    ]
    page = render_template(
        "hcl_amr_dist.scoring",
        "report.html",
        system_names=[system.name for system in comparison.systems],
        score_tables=build_score_tables(comparison),
        breakdowns=breakdowns,
        system_sections=system_sections,
        false_negative_color=_FALSE_NEGATIVE_COLOR,
        false_positive_color=_FALSE_POSITIVE_COLOR,
    )
    with open_text_output(path, comparison.input_paths) as file:
        file.write(page)


def find_unmatched_elements(
    graph: Graph, other_graph: Graph, mapping: list[int], convention: Convention = "default"
) -> set[GraphElement]:
    """Return the elements of `graph` whose triple has no match in `other_graph` under `mapping`."""
    locate = amr_evaluation.locate_triples if convention == "amr-evaluation" else locate_triples
    other_triples = set(locate(other_graph).values())
    return {
        element
        for element, (source, role, target) in locate(graph).items()
        if (mapping[source], role, mapping[target] if isinstance(target, int) else target)
        not in other_triples
    }


def _plot_breakdown(comparison: Comparison, dimension_name: str) -> str:
    """Return an `<svg>` element that plots each system's Smatch F1 by bucket."""
    with matplotlib.rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": dimension_name, "text.parse_math": False, "font.size": 9}
    ):
        figure = Figure(figsize=(4.2, 2.8), layout="constrained")
        axes = figure.subplots()
        for system, marker in zip(comparison.systems, cycle("os^Dv")):
            buckets = system.breakdowns[dimension_name]
            f1_scores = [bucket.smatch.f1 for bucket in buckets]
            axes.plot([bucket.label for bucket in buckets], f1_scores, marker=marker, markersize=4)
        axes.set(xlabel=f"{BREAKDOWN_DIMENSIONS[dimension_name].title} of the gold graph", ylabel="Smatch F1")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", alpha=0.3)
        if len(comparison.systems) > 1:
            legend_labels = [_truncate_title(title) for title in format_system_titles(comparison)]
            figure.legend(axes.lines, legend_labels, loc="outside upper center", frameon=False)
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    return "<svg" + buffer.getvalue().partition("<svg")[2]


def _truncate_title(title: str) -> str:
    """Keep the system's label and the end of its name, which is usually a path."""
    return title if len(title) <= 44 else f"{title[:3]}…{title[-40:]}"


def _build_worst_pair_diffs(system: Scores) -> list[_PairDiff]:
    incorrect_pairs = [pair for pair in system.pairs if pair.predicted.graph and pair.smatch.f1 < 1]
    incorrect_pairs.sort(key=lambda pair: (pair.smatch.f1, -pair.smatch.gold))
    return [_build_pair_diff(pair, system.convention) for pair in incorrect_pairs[:_WORST_PAIR_COUNT]]


def _build_pair_diff(pair: ScoredPair, convention: Convention) -> _PairDiff:
    gold = pair.gold.graph
    predicted = pair.predicted.graph
    assert gold is not None and predicted is not None
    inverse_mapping = invert_mapping(pair.mapping, len(predicted.nodes))
    false_negatives = find_unmatched_elements(gold, predicted, pair.mapping, convention)
    false_positives = find_unmatched_elements(predicted, gold, inverse_mapping, convention)
    return _PairDiff(
        pair=pair,
        formatted_f1=format_f1(pair.smatch),
        gold_panel=_build_graph_panel(gold, false_negatives, _FALSE_NEGATIVE_COLOR),
        predicted_panel=_build_graph_panel(predicted, false_positives, _FALSE_POSITIVE_COLOR),
    )


def _build_graph_panel(graph: Graph, highlighted_elements: set[GraphElement], color: str) -> _GraphPanel:
    svg = None if describe_size_limit(graph) else draw_graph(graph, highlighted_elements, color)
    return _GraphPanel(graph.to_penman(), svg)
