"""Train and run AMR parsers, which convert English sentences to meaning graphs."""

import os
from typing import TYPE_CHECKING

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.lazy_exports import build_module_getattr
from hcl_amr_dist.progress import configure_logging

if TYPE_CHECKING:
    from hcl_amr_dist.inference.parser import Parser
    from hcl_amr_dist.inference.result import Result
    from hcl_amr_dist.scoring import score
    from hcl_amr_dist.visualization.export import draw

__all__ = ["Parser", "Result", "UserError", "draw", "score"]

# By default an idle OpenMP thread spins for milliseconds, which slows a shared machine tenfold.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
configure_logging()

__getattr__ = build_module_getattr(
    __name__,
    {
        "Parser": "inference.parser",
        "Result": "inference.result",
        "draw": "visualization.export",
        "score": "scoring",
    },
)
