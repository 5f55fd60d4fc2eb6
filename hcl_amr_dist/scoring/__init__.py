"""Smatch, fine-grained metrics, significance tests and the HTML report. Imports neither torch nor Ray."""

from typing import TYPE_CHECKING

from hcl_amr_dist.lazy_exports import build_module_getattr

__all__ = ["Comparison", "MatchCounts", "Scores", "compare", "score"]

if TYPE_CHECKING:
    from hcl_amr_dist.scoring.comparison import compare, score
    from hcl_amr_dist.scoring.counts import MatchCounts
    from hcl_amr_dist.scoring.results import Comparison, Scores

__getattr__ = build_module_getattr(
    __name__,
    {
        "Comparison": "results",
        "MatchCounts": "counts",
        "Scores": "results",
        "compare": "comparison",
        "score": "comparison",
    },
)
