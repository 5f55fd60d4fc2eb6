"""Comparing systems that each have several seeds with a baseline, as tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean, stdev

from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.scoring.metrics import METRIC_TITLES
from hcl_amr_dist.scoring.options import DEFAULT_OPTIONS
from hcl_amr_dist.scoring.results import BREAKDOWN_DIMENSIONS, Scores
from hcl_amr_dist.scoring.significance import (
    apply_holm_correction,
    bootstrap_f1,
    compute_confidence_interval,
    compute_paired_p_value,
)

type Table = tuple[list[str], list[list[str]]]


def build_summary_table(systems: Mapping[str, Sequence[Scores]]) -> Table:
    """Return each system's Smatch and its gain.

    The first system is the baseline. Intervals and "p, sentences" are from counts pooled over seeds.
    """
    from scipy.stats import ttest_ind

    resampling = DEFAULT_OPTIONS.resamples, DEFAULT_OPTIONS.seed
    counts = [_pool_seeds(seeds) for seeds in systems.values()]
    samples = [100 * bootstrap_f1(sentence_counts, *resampling) for sentence_counts in counts]
    seed_scores = [[100 * scores.smatch.f1 for scores in seeds] for seeds in systems.values()]
    p_values = apply_holm_correction(
        [compute_paired_p_value(counts[0], other, *resampling) for other in counts[1:]]
    )
    rows = []
    for index, (name, scores) in enumerate(zip(systems, seed_scores, strict=True)):
        deviation = f"{stdev(scores):.1f}" if len(scores) > 1 else ""
        interval = "{:.1f}–{:.1f}".format(*compute_confidence_interval(samples[index]))
        comparison = [""] * 4
        if index:
            has_variance = all(len(set(values)) > 1 for values in (scores, seed_scores[0]))
            comparison = [
                f"{100 * (_sum_counts(counts[index]).f1 - _sum_counts(counts[0]).f1):+.1f}",
                "({:+.1f} to {:+.1f})".format(*compute_confidence_interval(samples[index] - samples[0])),
                f"{p_values[index - 1]:.3f}",
                f"{ttest_ind(scores, seed_scores[0], equal_var=False).pvalue:.3f}" if has_variance else "",
            ]
        rows.append([name, str(len(scores)), f"{fmean(scores):.1f}", deviation, interval, *comparison])
    header = ["system", "seeds", "Smatch", "deviation", "95% interval"]
    return [*header, "gain", "gain's 95% interval", "p, sentences", "p, seeds"], rows


def build_breakdown_table(systems: Mapping[str, Sequence[Scores]]) -> Table:
    """Return the fine-grained scores, and Smatch by the gold graph's shape, pooled over seeds."""
    return ["score", "gold items", *systems], list(_iterate_breakdown_rows(list(systems.values())))


def _iterate_breakdown_rows(systems: list[Sequence[Scores]]) -> Iterator[list[str]]:
    reference = systems[0][0]
    for metric, counts in reference.counts.items():
        cells = (_format_f1(scores[metric] for scores in seeds) for seeds in systems)
        yield [METRIC_TITLES[metric], str(counts.gold), *cells]
    for name, dimension in BREAKDOWN_DIMENSIONS.items():
        for index, bucket in enumerate(reference.breakdowns[name]):
            cells = (
                _format_f1(scores.breakdowns[name][index].smatch for scores in seeds) for seeds in systems
            )
            yield [f"Smatch, {dimension.title.lower()} {bucket.label}", str(bucket.smatch.gold), *cells]


def _pool_seeds(seeds: Sequence[Scores]) -> list[MatchCounts]:
    pairs_by_sentence = zip(*(scores.pairs for scores in seeds), strict=True)
    return [_sum_counts(pair.smatch for pair in pairs) for pairs in pairs_by_sentence]


def _sum_counts(counts: Iterable[MatchCounts]) -> MatchCounts:
    return sum(counts, MatchCounts())


def _format_f1(counts: Iterable[MatchCounts]) -> str:
    return f"{100 * _sum_counts(counts).f1:.1f}"
