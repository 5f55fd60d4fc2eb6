"""Bootstrap confidence intervals for F1, and paired significance tests between systems."""

from collections.abc import Sequence

import numpy as np

from hcl_amr_dist.arrays import FloatArray
from hcl_amr_dist.scoring.counts import MatchCounts


def bootstrap_f1(sentence_counts: Sequence[MatchCounts], resample_count: int, seed: int) -> FloatArray:
    """Return the F1 of each bootstrap resample. Calls with the same `seed` draw the same indices."""
    terms = _stack_f1_terms(sentence_counts)
    rng = np.random.default_rng(seed)
    sample_size = len(sentence_counts)
    resamples = (rng.integers(sample_size, size=sample_size) for _ in range(resample_count))
    return np.array([_compute_f1(terms.take(indices, axis=1).sum(axis=1)) for indices in resamples])


def compute_confidence_interval(samples: FloatArray) -> tuple[float, float]:
    """Return the 95% percentile interval of `samples`."""
    sorted_samples = np.sort(samples)
    tail_count = len(samples) // 40
    return float(sorted_samples[tail_count]), float(sorted_samples[-1 - tail_count])


def compute_paired_p_value(
    first_counts: Sequence[MatchCounts], second_counts: Sequence[MatchCounts], resample_count: int, seed: int
) -> float:
    """Return the two-sided p-value of the difference in F1, by approximate randomization."""
    rng = np.random.default_rng(seed)
    first_terms = _stack_f1_terms(first_counts)
    second_terms = _stack_f1_terms(second_counts)
    first_totals = first_terms.sum(axis=1)
    second_totals = second_terms.sum(axis=1)
    term_differences = second_terms - first_terms
    observed_difference = abs(_compute_f1(first_totals) - _compute_f1(second_totals))
    extreme_count = 0
    for _ in range(resample_count):
        is_swapped = rng.random(len(first_counts)) < 0.5
        delta = term_differences[:, is_swapped].sum(axis=1)
        difference = abs(_compute_f1(first_totals + delta) - _compute_f1(second_totals - delta))
        extreme_count += difference >= observed_difference - 1e-12
    return (extreme_count + 1) / (resample_count + 1)


def apply_holm_correction(p_values: Sequence[float]) -> list[float]:
    """Adjust `p_values` for multiple comparisons by the Holm-Bonferroni method.

    >>> apply_holm_correction([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    adjusted_p_values = list(p_values)
    running_maximum = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        running_maximum = min(1.0, max(running_maximum, (len(p_values) - rank) * p_values[index]))
        adjusted_p_values[index] = running_maximum
    return adjusted_p_values


def _stack_f1_terms(sentence_counts: Sequence[MatchCounts]) -> FloatArray:
    """Return the numerators and the denominators of F1, with shape (2, sentences)."""
    numerators = [2.0 * counts.matched for counts in sentence_counts]
    denominators = [counts.gold + counts.predicted for counts in sentence_counts]
    return np.array([numerators, denominators])


def _compute_f1(totals: FloatArray) -> float:
    numerator = totals[0]
    denominator = totals[1]
    return float(numerator / denominator)
