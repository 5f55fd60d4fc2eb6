"""The scoring options and their defaults, shared by the Python API and the CLI."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypedDict, get_args

from hcl_amr_dist.choices import Convention
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.storage.reading import OnError, ReaderOptions

# Increment with any change that can alter a score.
CONVENTION_VERSION = 1

PairBy = Literal["auto", "id", "order"]
type ProgressCallback = Callable[[int, int], None]


class ScoringKeywords(TypedDict, total=False):
    """The keyword arguments of `score` and `compare`. `ScoringOptions` defines their defaults."""

    fine_grained: bool
    ignore_wiki: bool
    smatch_package: bool
    time_limit: float
    resamples: int
    seed: int
    progress: ProgressCallback
    convention: Convention
    pair_by: PairBy
    encoding: str
    sentence_key: str | None
    graph_column: str | None
    on_error: OnError | None


@dataclass(frozen=True)
class ScoringOptions(ReaderOptions):
    """Validated options. The field names are the public keywords, which `score` documents."""

    fine_grained: bool = True
    ignore_wiki: bool = False
    smatch_package: bool = False
    time_limit: float = 10.0
    resamples: int = 2000
    seed: int = 0
    progress: ProgressCallback = lambda scored_count, total_count: None
    convention: Convention = "default"
    pair_by: PairBy = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, choices in (("convention", get_args(Convention)), ("pair_by", get_args(PairBy))):
            if getattr(self, name) not in choices:
                raise UserError(f"{name} must be one of {', '.join(choices)}, got {getattr(self, name)}")
        for name, minimum in (("time_limit", 0), ("resamples", 1), ("seed", 0)):
            value = getattr(self, name)
            if not value >= minimum:  # Also rejects NaN.
                raise UserError(f"{name} must be at least {minimum}, got {value}")

    def format_signature(self, is_exact: bool) -> str:
        """Return the string that identifies the convention and the options behind a score."""
        fields = [
            f"hcl-amr-smatch:{CONVENTION_VERSION}",
            "search:exact" if is_exact else f"search:bounded-{self.time_limit:g}s",
            "triples:set|top:root|domain:mod-of|case:folded"
            if self.convention == "default"
            else f"convention:{self.convention}",
            f"wiki:{'ignored' if self.ignore_wiki else 'scored'}",
            f"resamples:{self.resamples}|seed:{self.seed}",
        ]
        if self.smatch_package:
            from importlib.metadata import version

            fields.append(f"smatch-package:{version('smatch')}")
        return "|".join(fields)


DEFAULT_OPTIONS = ScoringOptions()
