"""The state of an unfinished parse job, in `OUTPUT.partial/`.

    job.json        the model as it was resolved, the options, a hash of the input, and the size of a chunk
    parts/<key>     a chunk's predictions
    input-<n>       a copy of a piped input
    .*.partial      the output, while it is being written

A chunk's key is a hash of its sentences, the model and the options, so a stored chunk matches only its input.
"""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

from hcl_amr_dist.amr.graph_warnings import find_warnings
from hcl_amr_dist.amr.notation import parse_graphs
from hcl_amr_dist.batch.inputs import InputItem
from hcl_amr_dist.batch.predictions import Prediction, get_parser_input
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.storage.records import RecordFormat

_FORMAT = RecordFormat()
_MAX_ROWS = 4096
_OWN_FILENAME = re.compile(r"job\.json|parts|output|input-\d+|\.lock|\..+\.partial|\.nfs\w+|\.DS_Store")


@dataclass(frozen=True)
class JobHeader:
    model: str
    resolved_model: str
    model_sha256: str
    options: dict[str, Any]
    input_sha256: str
    chunk_size: int


_HEADER_KEYS = ("model", "resolved", "model_sha256", "wanted", "input_sha256", "chunk_size")  # as stored


def build_options_record(options: ParseOptions, precision: str) -> dict[str, Any]:
    """Return `JobHeader.options`.

    Chunk keys hash it, so a key that format 1 lacked appears only if it is set.
    """
    record: dict[str, Any] = {"beam": options.beam, "n_best": options.n_best, "align": options.align}
    if options.triples:
        record["triples"] = True
    if precision != "auto":
        record["precision"] = precision
    return record


class Chunk(NamedTuple):
    key: str
    items: list[InputItem]

    @property
    def sentences(self) -> list[str]:
        return list(map(get_parser_input, self.items))


def estimate_cost(item: InputItem) -> int:
    """Estimate an item's compute cost in characters, including attention's quadratic term."""
    length = min(len(item.sentence), 4096)
    return 8 + length + length**2 // 160


@dataclass(frozen=True)
class ChunkStore:
    path: StoragePath

    def validate_directory(self) -> None:
        """Reject a directory with unrelated files, since it is deleted when the job ends."""
        is_file = self.path.local_path and self.path.local_path.is_file()
        if is_file or not all(map(_OWN_FILENAME.fullmatch, self.path.list_names())):
            raise UserError(
                f"cannot use {self.path} as the resume directory: it is a file or contains unrelated files"
            )

    def load_header(self) -> JobHeader | None:
        record = (self.path / "job.json").read_record(_FORMAT)
        return JobHeader(*(record[key] for key in _HEADER_KEYS)) if record else None

    def save_header(self, header: JobHeader) -> None:
        (self.path / "job.json").write_record(_FORMAT, dict(zip(_HEADER_KEYS, astuple(header), strict=True)))

    def list_keys(self) -> set[str]:
        return set((self.path / "parts").list_names())

    def save_chunk(self, key: str, predictions: str) -> None:
        """Store `predictions`, a JSON array, atomically."""
        (self.path / "parts" / key).write_text(predictions)

    def has_valid_chunk(self, chunk: Chunk) -> bool:
        """Return False for a truncated part, as a power failure or a partial copy leaves it."""
        try:
            return len(self._read_predictions(chunk.key)) == len(chunk.items)
        except UserError:
            return False

    def load_chunk(self, chunk: Chunk) -> list[Prediction]:
        """Return the chunk's predictions. Those that were stored without `warnings` get them."""
        predictions = self._read_predictions(chunk.key)
        for prediction, sentence in zip(predictions, chunk.sentences, strict=True):
            for fields in (prediction, *prediction.get("n_best", ())):
                if "warnings" not in fields:
                    graphs = [graph for _, graph in parse_graphs(fields["penman"] or "")]
                    fields["warnings"] = find_warnings(graphs[0], sentence) if graphs else []
        return predictions

    def _read_predictions(self, key: str) -> list[Prediction]:
        predictions: list[Prediction] | None = (self.path / "parts" / key).read_json()
        if predictions is None:
            raise UserError(
                "the input changed during the job, or another job wrote the same output; run it again"
            )
        return predictions


def split_into_chunks(items: Iterable[InputItem], header: JobHeader) -> Iterator[Chunk]:
    def build_chunk() -> Chunk:
        identity = [header.model_sha256, header.options, list(map(get_parser_input, buffer))]
        return Chunk(hashlib.sha256(json.dumps(identity).encode()).hexdigest()[:32], buffer)

    buffer: list[InputItem] = []
    cost = 0
    for item in items:
        buffer.append(item)
        cost += estimate_cost(item)
        if cost >= header.chunk_size or len(buffer) == _MAX_ROWS:
            yield build_chunk()
            buffer = []
            cost = 0
    if buffer:
        yield build_chunk()
