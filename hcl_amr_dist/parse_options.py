"""The options of parsing, which the command line, the server, batch jobs and the integrations share."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Interval

from hcl_amr_dist.errors import UserError

MAX_BEAM = 64

BeamSize = Annotated[int, Interval(ge=1, le=MAX_BEAM)]


@dataclass(frozen=True)
class ParseOptions:
    """The options that affect a record.

    With `n_best` above 1, the beam is at least that wide and is not pruned.
    """

    beam: BeamSize = 5
    n_best: BeamSize = 1
    align: bool = False
    triples: bool = False

    def __post_init__(self) -> None:
        for name, value in (("beam", self.beam), ("n_best", self.n_best)):
            if not 1 <= value <= MAX_BEAM:
                raise UserError(f"{name} must be from 1 to {MAX_BEAM}, not {value}")
