"""Results as plain-text tables, shared by the CLI and the HTML report."""

from dataclasses import dataclass
from itertools import combinations

from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.scoring.metrics import METRIC_TITLES
from hcl_amr_dist.scoring.results import BREAKDOWN_DIMENSIONS, Comparison, Scores


@dataclass(frozen=True, slots=True)
class Table:
    """The first `text_column_count` columns contain text, and the remaining columns numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: tuple[str, ...] = ()
    text_column_count: int = 1


def format_system_titles(comparison: Comparison) -> list[str]:
    """Return the system names. Several are prefixed with the labels that the other tables refer to."""
    names = [system.name for system in comparison.systems]
    if len(names) == 1:
        return names
    return [f"{label} {name}" for label, name in zip(_format_system_labels(comparison), names, strict=True)]


def _format_system_labels(comparison: Comparison) -> list[str]:
    return [f"#{index + 1}" for index in range(len(comparison.systems))]


def build_score_tables(comparison: Comparison) -> list[Table]:
    """Return each system's metrics and unsolved pairs, then the paired tests. Omits empty tables."""
    tables: list[Table] = []
    for title, system in zip(format_system_titles(comparison), comparison.systems, strict=True):
        tables += _build_metric_table(title, system), _build_unsolved_table(system)
    tables.append(_build_difference_table(comparison))
    return [table for table in tables if table.rows]


def build_breakdown_table(comparison: Comparison, dimension_name: str) -> Table:
    systems = comparison.systems
    title = BREAKDOWN_DIMENSIONS[dimension_name].title
    rows = []
    for buckets in zip(*(system.breakdowns[dimension_name] for system in systems), strict=True):
        f1_cells = [format_f1(bucket.smatch) for bucket in buckets]
        rows.append([buckets[0].label, f"{buckets[0].sentences:,}", *f1_cells])
    f1_headings = _format_system_labels(comparison) if len(systems) > 1 else ["F1"]
    return Table(f"Smatch by {title.lower()}", [title, "Sentences", *f1_headings], rows)


def format_f1(counts: MatchCounts) -> str:
    """Format F1, or its lower and upper bound if `counts` is not exact.

    >>> format_f1(MatchCounts(3, 4, 4)), format_f1(MatchCounts(3, 4, 4, optimality_gap=1))
    ('0.7500', '0.7500–1.0000')
    """
    return f"{counts.f1:.4f}" if counts.exact else f"{counts.f1:.4f}–{counts.f1_upper_bound:.4f}"


def _build_metric_table(title: str, system: Scores) -> Table:
    rows = []
    for metric, counts in system.counts.items():
        if counts.gold or counts.predicted:
            ratio_cells = [f"{counts.precision:.4f}", f"{counts.recall:.4f}", format_f1(counts)]
        else:
            ratio_cells = ["–"] * 3
        count_cells = [f"{count:,}" for count in (counts.matched, counts.gold, counts.predicted)]
        rows.append([METRIC_TITLES[metric], *ratio_cells, *count_cells])
    sentence_note = f"Sentences: {len(system.pairs):,}, paired by {system.paired_by}"
    missing_count = len(system.without_graph)
    if missing_count:
        sentence_note += f"; {missing_count:,} without a predicted graph, scored with zero matches"
    lower_bound, upper_bound = system.interval
    notes = (
        f"Smatch 95% confidence interval: {lower_bound:.4f} to {upper_bound:.4f}",
        sentence_note,
        *system.notes,
        f"Signature: {system.signature}",
    )
    return Table(title, ["Score", "Precision", "Recall", "F1", "Matched", "Gold", "Predicted"], rows, notes)


def _build_unsolved_table(system: Scores) -> Table:
    rows = []
    for pair, metric in system.unsolved:
        counts = pair.counts[metric]
        bound_cells = [f"{counts.matched:,}", f"{counts.matched_upper_bound:,}"]
        rows.append([pair.gold.location, METRIC_TITLES[metric], *bound_cells])
    header = ["Gold graph", "Score", "Matched at least", "At most"]
    note = "The scores use the lower bounds. A larger --time-limit may close the gaps."
    return Table("Pairs not solved", header, rows, (note,), text_column_count=2)


def _build_difference_table(comparison: Comparison) -> Table:
    label_pairs = combinations(_format_system_labels(comparison), 2)
    rows = []
    for labels, test in zip(label_pairs, comparison.differences, strict=True):
        interval = "{:+.4f} to {:+.4f}".format(*test.interval)
        rows.append(
            [*labels, f"{test.difference:+.4f}", interval, f"{test.p_value:.4f}", f"{test.p_holm:.4f}"]
        )
    header = ["A", "B", "B - A", "95% interval", "p", "Holm"]
    note = "p is two-sided, by approximate randomization; Holm is p corrected for multiple comparisons."
    return Table("Paired tests of Smatch", header, rows, (note,), text_column_count=2)
