"""`score` and `compare`: read and pair the graphs, then compute every metric and test."""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import batched, combinations
from typing import Unpack

from hcl_amr_dist.amr.corpus import Entry
from hcl_amr_dist.amr.graph_inputs import CorpusInput, is_path, read_entries
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.scoring import amr_evaluation, metrics
from hcl_amr_dist.scoring.counts import MatchCounts
from hcl_amr_dist.scoring.metrics import METRIC_TITLES
from hcl_amr_dist.scoring.options import ScoringKeywords, ScoringOptions
from hcl_amr_dist.scoring.pairing import pair_entries
from hcl_amr_dist.scoring.results import Comparison, Difference, ScoredPair, Scores
from hcl_amr_dist.scoring.significance import (
    apply_holm_correction,
    bootstrap_f1,
    compute_confidence_interval,
    compute_paired_p_value,
)

SCORERS = {"default": metrics.score_pairs, "amr-evaluation": amr_evaluation.score_pairs}
_PAIRS_PER_CHUNK = 250

logger = logging.getLogger(__name__)


def score(gold: CorpusInput, predicted: CorpusInput, **options: Unpack[ScoringKeywords]) -> Scores:
    """Compute exact Smatch with its confidence interval, and the eight fine-grained metrics.

    `gold` and `predicted` are each a file, a directory or a glob, or a list of those, of PENMAN strings,
    of `penman.Graph` objects or of parser results. A prediction of None matches no triple.

    Options, with defaults in `ScoringOptions`:
        fine_grained: if False, compute only Smatch.
        ignore_wiki: remove `:wiki` attributes from all graphs.
        smatch_package: add the score of the `smatch` package, as `scores["smatch_package"]`.
        time_limit: timeout in seconds per metric and pair. A pair that times out is reported with bounds.
        resamples, seed: the resample count and the random seed of the bootstrap and the paired test.
        convention: "default", or "amr-evaluation" for that script's definitions.
        pair_by: "auto", "id" or "order".
        encoding, sentence_key, graph_column: how files are read.
        on_error: with "skip", an invalid prediction matches no triple, and an invalid gold entry is excluded.
        progress: called with the number of scored pairs and the total number of pairs.

    >>> scores = score(["(s / sleep-01 :ARG0 (c / cat))"], ["(x / sleep-01 :ARG1 (y / cat))"])
    >>> scores.smatch.f1, scores["unlabeled"].f1
    (0.75, 1.0)
    """
    return compare(gold, {_get_system_name(predicted, "predicted"): predicted}, **options).systems[0]


def compare(
    gold: CorpusInput,
    systems: Mapping[str, CorpusInput] | Iterable[CorpusInput],
    **options: Unpack[ScoringKeywords],
) -> Comparison:
    """`score` each system, and test each pair of systems for a difference in Smatch.

    `systems` is a list of predictions, or a mapping from system name to predictions.
    """
    scoring_options = ScoringOptions(**options)
    named_systems = _assign_system_names(systems)
    gold_entries = read_entries(gold, "gold", scoring_options)
    # Read and pair every system first, so that input errors are raised before any scoring starts.
    paired_systems = [
        (
            name,
            *pair_entries(gold_entries, read_entries(corpus, name, scoring_options), scoring_options.pair_by),
        )
        for name, corpus in named_systems
    ]
    pair_count = sum(not entry.error for entry in gold_entries)
    if not pair_count:
        raise gold_entries[0].build_error("no gold entry is valid")
    system_scores: list[Scores] = []
    for system_index, (name, predictions, paired_by) in enumerate(paired_systems):
        entry_pairs = [pair for pair in zip(gold_entries, predictions, strict=True) if not pair[0].error]
        pairs: list[ScoredPair] = []
        for chunk in batched(entry_pairs, _PAIRS_PER_CHUNK, strict=False):
            pairs += _score_pairs(chunk, scoring_options)
            scoring_options.progress(system_index * pair_count + len(pairs), len(paired_systems) * pair_count)
        errors = [entry.error for entry in (*gold_entries, *predictions) if entry.error]
        system_scores.append(
            replace(_aggregate_scores(name, pairs, paired_by, scoring_options), skipped=errors)
        )
    return Comparison(system_scores, _compute_differences(system_scores, scoring_options))


def _assign_system_names(
    systems: Mapping[str, CorpusInput] | Iterable[CorpusInput],
) -> list[tuple[str, CorpusInput]]:
    if isinstance(systems, Mapping):
        return list(systems.items())
    if isinstance(systems, str | os.PathLike):
        raise UserError(
            f"`systems` must be a list or a dict, got {type(systems).__name__}; use `score` for one system"
        )
    return [
        (_get_system_name(corpus, f"system {number}"), corpus) for number, corpus in enumerate(systems, 1)
    ]


def _get_system_name(corpus: CorpusInput, default_name: str) -> str:
    return str(corpus) if is_path(corpus) else default_name


def _score_pairs(entry_pairs: Sequence[tuple[Entry, Entry]], options: ScoringOptions) -> list[ScoredPair]:
    if options.ignore_wiki:
        entry_pairs = [(gold.remove_wiki(), predicted.remove_wiki()) for gold, predicted in entry_pairs]
    graph_pairs = [(gold.graph, predicted.graph) for gold, predicted in entry_pairs]
    score_graph_pairs = SCORERS[options.convention]
    matches, counts_by_metric = score_graph_pairs(graph_pairs, options.fine_grained, options.time_limit)
    counts_by_metric["smatch"] = [match.counts for match in matches]
    if options.smatch_package:
        from hcl_amr_dist.scoring.smatch_package import compute_package_counts

        counts_by_metric["smatch_package"] = [
            compute_package_counts(gold, predicted, options.seed) for gold, predicted in entry_pairs
        ]
    ordered_metrics = [metric for metric in METRIC_TITLES if metric in counts_by_metric]
    scored_pairs = []
    for index, (gold, predicted) in enumerate(entry_pairs):
        counts = {metric: counts_by_metric[metric][index] for metric in ordered_metrics}
        scored_pairs.append(ScoredPair(gold, predicted, counts, matches[index].mapping))
    return scored_pairs


def _aggregate_scores(name: str, pairs: list[ScoredPair], paired_by: str, options: ScoringOptions) -> Scores:
    totals = {metric: _sum_counts(pairs, metric) for metric in pairs[0].counts}
    inexact_titles = [METRIC_TITLES[metric] for metric, counts in totals.items() if not counts.exact]
    if inexact_titles:
        logger.warning(
            "%s: some pairs were not solved within the time limit of %g s; these scores are lower bounds: %s",
            name,
            options.time_limit,
            ", ".join(inexact_titles),
        )
    f1_samples = bootstrap_f1([pair.smatch for pair in pairs], options.resamples, options.seed)
    signature = options.format_signature(is_exact=not inexact_titles)
    return Scores(
        name,
        totals,
        compute_confidence_interval(f1_samples),
        signature,
        paired_by,
        pairs,
        convention=options.convention,
    )


def _sum_counts(pairs: list[ScoredPair], metric: str) -> MatchCounts:
    return sum((pair.counts[metric] for pair in pairs), MatchCounts())


def _compute_differences(systems: list[Scores], options: ScoringOptions) -> list[Difference]:
    differences = [_run_paired_test(first, second, options) for first, second in combinations(systems, 2)]
    adjusted_p_values = apply_holm_correction([difference.p_value for difference in differences])
    return [
        replace(difference, p_holm=p_holm)
        for difference, p_holm in zip(differences, adjusted_p_values, strict=True)
    ]


def _run_paired_test(first: Scores, second: Scores, options: ScoringOptions) -> Difference:
    """Test two systems in isolation, so that `p_holm` equals `p_value`."""
    first_counts = [pair.smatch for pair in first.pairs]
    second_counts = [pair.smatch for pair in second.pairs]
    first_samples = bootstrap_f1(first_counts, options.resamples, options.seed)
    second_samples = bootstrap_f1(second_counts, options.resamples, options.seed)
    p_value = compute_paired_p_value(first_counts, second_counts, options.resamples, options.seed)
    return Difference(
        first=first.name,
        second=second.name,
        difference=second.smatch.f1 - first.smatch.f1,
        interval=compute_confidence_interval(second_samples - first_samples),
        p_value=p_value,
        p_holm=p_value,
    )
