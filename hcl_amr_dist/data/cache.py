"""A disk cache of both passes over a training corpus. It stores arrays and JSON, and unpickles nothing."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from hcl_amr_dist.amr.linearization import TokenKind
from hcl_amr_dist.arrays import Array
from hcl_amr_dist.data.examples import RaggedArray, TokenizedCorpus
from hcl_amr_dist.data.prepare import CorpusStatistics, CorpusTokenizer, compute_corpus_statistics
from hcl_amr_dist.data.selection import CorpusSelection
from hcl_amr_dist.storage.atomic import write_atomically
from hcl_amr_dist.storage.files import find_files, hash_input, is_stream

_MIN_SECONDS_TO_CACHE = 0.25
_MAX_FILE_COUNT = 200  # The least recently used are deleted.
_ARRAY_NAMES = [field.name for field in fields(TokenizedCorpus)]

type _Value = tuple[Any, dict[str, Array]]  # JSON and arrays


@dataclass(frozen=True)
class CorpusCache:
    """A key covers the files' bytes, the settings and the source code. No `directory` disables the cache."""

    directory: Path | None

    def compute_statistics(self, selection: CorpusSelection) -> CorpusStatistics:
        def compute_value() -> _Value:
            statistics = compute_corpus_statistics(selection)
            counts = [[kind.name, text, count] for (kind, text), count in statistics.token_counts.items()]
            return [counts, statistics.sha256, statistics.messages], {}

        (counts, sha256, messages), _ = self._load_or_compute(selection, "statistics", compute_value)
        token_counts = Counter({(TokenKind[kind], text): count for kind, text, count in counts})
        return CorpusStatistics(token_counts, sha256, messages)

    def tokenize_corpus(
        self, tokenizer: CorpusTokenizer, substitutes_key: Any
    ) -> tuple[TokenizedCorpus, list[str]]:
        """Return the cached result of `tokenizer`.

        `substitutes_key` must identify the inputs of `tokenizer.substitutes`.
        """

        def compute_value() -> _Value:
            corpus, messages = tokenizer.tokenize_corpus()
            return messages, {
                f"{name}.{part}": array
                for name in _ARRAY_NAMES
                for part, array in vars(getattr(corpus, name)).items()
            }

        settings = [
            tokenizer.data.model_dump(
                include={"max_tokens", "branch_order", "variants", "informal_fraction"}
            ),
            [
                tokenizer.vocabulary.linearization,
                asdict(tokenizer.vocabulary),
                tokenizer.marks_unlinked_names,
            ],
            substitutes_key if tokenizer.substitutes else None,
        ]
        messages, arrays = self._load_or_compute(tokenizer.selection, settings, compute_value)
        parts = (RaggedArray(arrays[f"{name}.values"], arrays[f"{name}.ends"]) for name in _ARRAY_NAMES)
        return TokenizedCorpus(*parts), messages

    def _load_or_compute(
        self, selection: CorpusSelection, settings: Any, compute_value: Callable[[], _Value]
    ) -> _Value:
        paths = find_files(selection.source)
        if self.directory is None or any(map(is_stream, paths)):
            return compute_value()
        identity = [_hash_source_code(), paths, list(map(hash_input, paths)), asdict(selection), settings]
        key = hashlib.sha256(json.dumps(identity, default=sorted).encode()).hexdigest()
        path = self.directory / f"{key}.npz"
        with suppress(OSError, ValueError, EOFError, KeyError, BadZipFile), np.load(path) as file:
            arrays = dict(file)
            path.touch()
            return json.loads(arrays.pop("json").tobytes()), arrays
        start_time = time.perf_counter()
        record, arrays = compute_value()
        if time.perf_counter() - start_time < _MIN_SECONDS_TO_CACHE:
            return record, arrays
        with suppress(OSError):  # Training reports an unwritable output directory.
            with write_atomically(path) as temporary_path:
                np.savez(
                    temporary_path,
                    json=np.frombuffer(json.dumps(record).encode(), np.uint8),
                    allow_pickle=False,
                    **arrays,
                )
            newest_first = sorted(self.directory.glob("*.npz"), key=lambda other: -other.stat().st_mtime)
            for old_path in newest_first[_MAX_FILE_COUNT:]:
                old_path.unlink()
        return record, arrays


@cache
def _hash_source_code() -> str:
    package_directory = Path(__file__).parents[1]
    paths = sorted(
        path
        for name in ("amr", "data", "linearizations", "storage")
        for path in (package_directory / name).rglob("*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
