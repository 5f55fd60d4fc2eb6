"""Match counts, from which precision, recall and F1 are derived."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class MatchCounts:
    """The numbers of matched, gold and predicted items. Additive over sentences and over workers.

    `optimality_gap` is the upper bound on `matched` minus `matched`. It is 0 unless the search for a
    pair timed out or was skipped because of its size.

    >>> total = MatchCounts(3, 4, 4) + MatchCounts(0, 2, 0)
    >>> total.precision, total.recall, total.f1
    (0.75, 0.5, 0.6)
    """

    matched: int = 0
    gold: int = 0
    predicted: int = 0
    optimality_gap: int = 0

    def __add__(self, other: MatchCounts) -> MatchCounts:
        return MatchCounts(
            self.matched + other.matched,
            self.gold + other.gold,
            self.predicted + other.predicted,
            self.optimality_gap + other.optimality_gap,
        )

    @property
    def precision(self) -> float:
        return self.matched / max(self.predicted, 1)

    @property
    def recall(self) -> float:
        return self.matched / max(self.gold, 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.gold + self.predicted, 1)

    @property
    def exact(self) -> bool:
        """Whether `matched` is proven optimal. Otherwise it is a lower bound."""
        return not self.optimality_gap

    @property
    def matched_upper_bound(self) -> int:
        return self.matched + self.optimality_gap

    @property
    def f1_upper_bound(self) -> float:
        return 2 * self.matched_upper_bound / max(self.gold + self.predicted, 1)
