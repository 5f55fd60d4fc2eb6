"""The result types of `score` and `compare`, and their JSON representation."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from hcl_amr_dist.amr.corpus import Entry
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.choices import Convention
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.storage.reading import ErrorSummary


class BreakdownDimension(NamedTuple):
    """An integer statistic of the gold graph, by which sentences are grouped into buckets."""

    title: str
    measure_graph: Callable[[Graph], int]
    bucket_starts: tuple[int, ...]


# The keys are those of the JSON output.
BREAKDOWN_DIMENSIONS = {
    "depth": BreakdownDimension("Depth", lambda graph: graph.depth, (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)),
    "concepts": BreakdownDimension("Concepts", lambda graph: len(graph.nodes), (1, 6, 11, 16, 21, 31, 41)),
    "reentrancies": BreakdownDimension(
        "Re-entrancies", lambda graph: graph.reentrancy_count, (0, 1, 2, 3, 4, 5, 6)
    ),
}


@dataclass(frozen=True, slots=True)
class ScoredPair:
    """One sentence's counts by metric. `mapping` is the gold-to-predicted variable mapping of Smatch."""

    gold: Entry
    predicted: Entry
    counts: dict[str, MatchCounts]
    mapping: list[int]

    @property
    def smatch(self) -> MatchCounts:
        return self.counts["smatch"]


@dataclass(frozen=True, slots=True)
class Bucket:
    """Smatch over the gold graphs whose statistic is in the range `label`."""

    label: str
    sentences: int  # The sentence count, named as in the JSON output.
    smatch: MatchCounts


@dataclass(frozen=True)
class Scores:
    """One system's scores, such as `scores.smatch.f1` and `scores["srl"].recall`."""

    name: str
    counts: dict[str, MatchCounts]
    interval: tuple[float, float]  # The 95% confidence interval of Smatch F1.
    signature: str
    paired_by: str
    pairs: list[ScoredPair] = field(repr=False)
    skipped: list[InputFileError] = field(default_factory=list)  # The errors of invalid entries.
    convention: Convention = "default"

    def __getitem__(self, metric: str) -> MatchCounts:
        return self.counts[metric]

    @property
    def smatch(self) -> MatchCounts:
        return self.counts["smatch"]

    @property
    def without_graph(self) -> list[ScoredPair]:
        """The pairs whose prediction has no graph."""
        return [pair for pair in self.pairs if pair.predicted.graph is None]

    @property
    def notes(self) -> list[str]:
        """Describe the entries that were skipped, and the pairs that the smatch package could not read."""
        rejected = [
            pair.gold.build_error(
                f"the smatch package rejected {pair.gold.name} or its prediction, so its score omits them"
            )
            for pair in self.pairs
            if pair.counts.get("smatch_package") == MatchCounts()
        ]
        return ErrorSummary([*self.skipped, *rejected]).format_lines()

    @property
    def unsolved(self) -> list[tuple[ScoredPair, str]]:
        """Each `(pair, metric)` whose match count is not proven optimal."""
        return [
            (pair, metric)
            for pair in self.pairs
            for metric, counts in pair.counts.items()
            if not counts.exact
        ]

    @cached_property
    def breakdowns(self) -> dict[str, list[Bucket]]:
        """Smatch by the gold graph's depth, concept count and re-entrancy count. Omits empty buckets."""
        return {
            name: _group_into_buckets(self.pairs, dimension)
            for name, dimension in BREAKDOWN_DIMENSIONS.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the record that `hcl-amr score --json` prints."""
        metrics = {metric: _serialize_counts(counts) for metric, counts in self.counts.items()}
        metrics["smatch"]["interval"] = list(self.interval)
        if "smatch_package" in metrics:
            metrics["smatch_package"]["exact"] = False  # Hill climbing does not prove optimality.
        breakdowns = {
            name: list(map(_serialize_bucket, buckets)) for name, buckets in self.breakdowns.items()
        }
        return metrics | {
            "name": self.name,
            "signature": self.signature,
            "sentences": len(self.pairs),
            "without_graph": len(self.without_graph),
            "paired_by": self.paired_by,
            "unsolved": [_serialize_unsolved_pair(pair, metric) for pair, metric in self.unsolved],
            "breakdowns": breakdowns,
            "skipped": len(self.skipped),
            "notes": self.notes,
        }


@dataclass(frozen=True, slots=True)
class Difference:
    """A paired test of two systems. The field names are the keys of the JSON output."""

    first: str
    second: str
    difference: float  # The Smatch F1 of `second` minus that of `first`.
    interval: tuple[float, float]
    p_value: float
    p_holm: float  # `p_value` after Holm's correction over all tests of the comparison.


@dataclass(frozen=True, slots=True)
class Comparison:
    """The scores of several systems on one gold corpus, and a paired test for each pair of systems."""

    systems: list[Scores]
    differences: list[Difference]

    @property
    def input_paths(self) -> set[str]:
        pairs = (pair for system in self.systems for pair in system.pairs)
        return {entry.path for pair in pairs for entry in (pair.gold, pair.predicted)}

    def to_dict(self) -> dict[str, Any]:
        return {
            "systems": [system.to_dict() for system in self.systems],
            "differences": [asdict(difference) for difference in self.differences],
        }


def _serialize_counts(counts: MatchCounts) -> dict[str, Any]:
    record = {
        "matched": counts.matched,
        "gold": counts.gold,
        "predicted": counts.predicted,
        "precision": counts.precision,
        "recall": counts.recall,
        "f1": counts.f1,
        "exact": counts.exact,
    }
    if not counts.exact:
        record |= {"matched_upper_bound": counts.matched_upper_bound, "f1_upper_bound": counts.f1_upper_bound}
    return record


def _serialize_bucket(bucket: Bucket) -> dict[str, Any]:
    return {"bucket": bucket.label, "sentences": bucket.sentences} | _serialize_counts(bucket.smatch)


def _serialize_unsolved_pair(pair: ScoredPair, metric: str) -> dict[str, Any]:
    record = {"score": metric, "file": pair.gold.path, "line": pair.gold.line, "id": pair.gold.id}
    return record | _serialize_counts(pair.counts[metric])


def _group_into_buckets(pairs: list[ScoredPair], dimension: BreakdownDimension) -> list[Bucket]:
    starts = dimension.bucket_starts
    counts_by_bucket: list[list[MatchCounts]] = [[] for _ in starts]
    for pair in pairs:
        assert pair.gold.graph is not None
        bucket_index = bisect(starts, dimension.measure_graph(pair.gold.graph)) - 1
        counts_by_bucket[bucket_index].append(pair.smatch)
    labels = [str(start) if start + 1 == stop else f"{start}–{stop - 1}" for start, stop in pairwise(starts)]
    labels.append(f"{starts[-1]}+")
    return [
        Bucket(label, len(sentence_counts), sum(sentence_counts, MatchCounts()))
        for label, sentence_counts in zip(labels, counts_by_bucket, strict=True)
        if sentence_counts
    ]
