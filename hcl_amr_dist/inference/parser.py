"""The parser behind every entry point: evaluation, the command line, Ray Data and the MLflow model."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, overload

import numpy as np
import torch

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.beam_search import BeamSearchConfig, SearchRequest
from hcl_amr_dist.inference.codec import ParseCall, SentenceCodec
from hcl_amr_dist.inference.model_reference import ModelReference
from hcl_amr_dist.inference.result import Result
from hcl_amr_dist.inference.search_queue import SearchQueue
from hcl_amr_dist.model.forking import limit_threads_if_forked
from hcl_amr_dist.model.hardware import has_cpu_feature, select_compute_dtype, select_device
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.model.quantization import Int8Network
from hcl_amr_dist.model.serialization import ModelArtifact, load_model
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

# A window is the sentences of one search. A stream starts with small windows, to lower its latency.
_FIRST_WINDOW_SIZE = 8
_CPU_WINDOW_SIZE = 512
_GPU_WINDOW_SIZE = 16_384
_PRECISIONS = ("auto", "int8", "bfloat16", "float32")


class Parser:
    """A trained model, loaded for inference. Calls from concurrent threads share a batch.

    The pickle of a loaded parser has its model's name, and a process that unpickles it loads the model once.
    """

    def __init__(
        self,
        model: ModelArtifact | ModelReference,
        device: str | torch.device | None = None,
        precision: str = "auto",
        margin: float = 3.0,
    ) -> None:
        """`precision="auto"` selects int8 on an x86 CPU, and elsewhere bfloat16 if it is native.

        A hypothesis whose log-probability is more than `margin` below the best is pruned.
        """
        self._arguments = (model, device, precision, margin)
        limit_threads_if_forked()
        device = torch.empty(0, device=select_device(device)).device  # `cuda` gets this thread's index.
        validate_precision(precision)
        source = model.resolve_directory() if isinstance(model, ModelReference) else model
        # OpenMP threads that this thread kept would make the workers' threads sleep after each operation.
        with ThreadPoolExecutor(1) as executor:
            model, self._network = executor.submit(_build_network, source, device, precision).result()
        self._codec = SentenceCodec(model)
        self._margin = margin
        self._max_window_size = _CPU_WINDOW_SIZE if device.type == "cpu" else _GPU_WINDOW_SIZE
        self.queue = SearchQueue(self._network.eval(), model.vocabulary)

    @classmethod
    def load(cls, model: str | os.PathLike[str] = DEFAULT_MODEL, **options: Any) -> Parser:
        """Load `builtin:en`, a model directory, a Hugging Face repository or a `models:/` URI.

        `options` are the constructor's: `device`, `precision` and `margin`.
        """
        return cls(ModelReference.from_name(os.fspath(model)), **options)

    def __reduce__(self) -> tuple[Any, ...]:
        is_loaded = isinstance(self._arguments[0], ModelReference)
        return _load_unpickled_parser if is_loaded else Parser, self._arguments

    @overload
    def parse(self, sentences: str, beam: int = ParseOptions.beam, n_best: int = 1) -> Result: ...  # type: ignore[overload-overlap]
    @overload
    def parse(
        self, sentences: Iterable[str], beam: int = ParseOptions.beam, n_best: int = 1
    ) -> list[Result]: ...
    def parse(
        self, sentences: str | Iterable[str], beam: int = ParseOptions.beam, n_best: int = 1
    ) -> Result | list[Result]:
        """Return one result for each sentence, in order, or the result of a single string.

        With `n_best` above 1, the beam is at least that wide and is not pruned.
        """
        if isinstance(sentences, str):
            return next(self.stream([sentences], beam, n_best))
        _reject_table(sentences)
        return list(self.stream(list(sentences), beam, n_best))

    def parse_text(self, text: str, beam: int = ParseOptions.beam, n_best: int = 1) -> list[Result]:
        """Split `text` into sentences and parse them. Each result's `span` has its character offsets."""
        from hcl_amr_dist.amr.sentence_splitting import split_sentences

        spans = split_sentences(text)
        results = self.parse([text[start:end] for start, end in spans], beam, n_best)
        return [replace(result, span=span) for result, span in zip(results, spans, strict=True)]

    def stream(
        self, sentences: Iterable[str], beam: int = ParseOptions.beam, n_best: int = 1
    ) -> Iterator[Result]:
        """Like `parse`, but lazy, with memory use independent of the input's length."""
        options = ParseOptions(beam, n_best)
        _reject_table(sentences)
        offset = 0
        remaining = iter([sentences] if isinstance(sentences, str) else sentences)
        window_size = self._max_window_size if isinstance(sentences, Sized) else _FIRST_WINDOW_SIZE
        while window := ["" if _is_missing(item) else item for item in islice(remaining, window_size)]:
            yield from self.submit_sentences(window, options).collect_results(offset)
            offset += len(window)
            window_size = min(4 * window_size, self._max_window_size)

    def submit_sentences(self, sentences: list[str], options: ParseOptions) -> ParseCall:
        """Start parsing, and return without waiting. Sentences with equal tokens share one search."""
        config = BeamSearchConfig(
            max(options.beam, options.n_best), self._margin if options.n_best == 1 else math.inf
        )
        sources = self._codec.encode_sentences(sentences)
        request_by_source = {
            source: SearchRequest(np.array(source), self._codec.compute_max_length(len(source)), config)
            for source in dict.fromkeys(sources)
            if isinstance(source, tuple)
        }
        requests = [request_by_source[source] if isinstance(source, tuple) else source for source in sources]
        self.queue.submit_requests(list(request_by_source.values()))
        return ParseCall(self._codec, sentences, requests, options.n_best)


def _build_network(
    source: ModelArtifact | Path, device: torch.device, precision: str
) -> tuple[ModelArtifact, Network]:
    """Return the model of `source`, and its network on `device`."""
    supports_int8 = device.type == "cpu" and has_cpu_feature("avx2")
    if precision == "int8" and not supports_int8:
        raise UserError("precision int8 needs an x86 CPU with AVX2 as the device")
    model = load_model(source) if isinstance(source, Path) else source
    if precision in ("auto", "int8") and supports_int8:
        return model, Int8Network.quantize_model(model)
    dtype = select_compute_dtype(precision, device)
    weights = {name: weight.to(device).to(dtype) for name, weight in model.weights.items()}
    return model, Network.from_weights(model.architecture, weights)


@lru_cache(maxsize=1)
def _load_unpickled_parser(*arguments: Any) -> Parser:
    """Return a cached parser, since `multiprocessing.Pool.map` unpickles it again for each chunk."""
    return Parser(*arguments)


def _is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or one of pandas' missing values."""
    return (
        value is None
        or (isinstance(value, float) and math.isnan(value))
        or type(value).__name__ in ("NAType", "NaTType")
    )


def validate_precision(precision: str) -> None:
    if precision not in _PRECISIONS:
        raise UserError(f"precision must be one of {', '.join(_PRECISIONS)}, not {precision}")


def _reject_table(sentences: object) -> None:
    """Raise `TypeError` if iterating over `sentences` would give column names, keys or bytes."""
    if isinstance(sentences, Mapping | bytes) or hasattr(type(sentences), "columns"):
        kind = type(sentences).__name__
        raise TypeError(f"expected a sentence or an iterable of sentences, such as one column, not a {kind}")
