"""The server's requests, replies and limits."""

import os
from typing import Any, NamedTuple, Protocol, Self

from pydantic import BaseModel, ConfigDict, Field, SkipValidation, model_validator

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.parse_options import ParseOptions

TOKEN_VARIABLE = "HCL_AMR_TOKEN"
MAX_BODY_BYTES = 1 << 20
MAX_SENTENCES_PER_REQUEST = 1000
# These two are per replica. A request of at most `SMALL_REQUEST_SENTENCES` counts only toward the first.
MAX_PENDING_REQUESTS = 128
MAX_PENDING_SENTENCES = 2000
SMALL_REQUEST_SENTENCES = 4
TIMEOUT_SECONDS = 900


def read_token(is_required: bool) -> str | None:
    """Return the server's token from the environment. Raise if `is_required` and it is not set."""
    token = os.environ.get(TOKEN_VARIABLE) or None
    if is_required and not token:
        raise UserError(f"a server that other machines can reach needs a token; set {TOKEN_VARIABLE}")
    return token


class ParseRequest(BaseModel, ParseOptions, frozen=True):
    """Give either `sentences`, or a `text` to split. An item that is no string is `malformed`."""

    model_config = ConfigDict(extra="forbid", strict=True)

    sentences: list[SkipValidation[str]] | None = None
    text: SkipValidation[str | None] = None

    @property
    def options(self) -> ParseOptions:
        return ParseOptions(**self.model_dump(exclude={"sentences", "text"}))

    @model_validator(mode="after")
    def _validate_input(self) -> Self:
        if (self.sentences is None) == (self.text is None) or not isinstance(self.text, str | None):
            raise ValueError("give either `sentences`, a list of strings, or `text`, a string")
        return self


class ParseReply(BaseModel):
    model: str = Field(description="The resolved model version.")
    results: list[dict[str, Any]] = Field(
        description="The records of `hcl-amr parse --format jsonl`, in order."
    )


class DrawRequest(BaseModel):
    """A graph to draw, and the sentence to align it with."""

    model_config = ConfigDict(extra="forbid", strict=True)

    penman: str = Field(max_length=100_000)
    sentence: str = Field("", max_length=10_000)


class ParseTask(NamedTuple):
    """A request's sentences. `spans` has their offsets if they were split from a text."""

    sentences: list[Any]
    spans: list[tuple[int, int]] | None
    options: ParseOptions


class ParserBackend(Protocol):
    async def parse_task(self, task: ParseTask) -> dict[str, Any]:
        """Return the fields of a `ParseReply`. Raise `ConnectionError` if the replica was lost."""

    async def get_model_version(self) -> str: ...
