"""The parser behind every entry point: evaluation, the command line, Ray Data and the MLflow model."""

import math
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any, overload

import numpy as np
import torch

from hcl_amr_dist.config.schema import MAX_BEAM
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.beam_search import BeamSearchConfig, Hypothesis
from hcl_amr_dist.inference.call_batching import CallBatcher
from hcl_amr_dist.inference.codec import SentenceCodec
from hcl_amr_dist.inference.model_reference import ModelReference
from hcl_amr_dist.inference.result import Result
from hcl_amr_dist.inference.scheduler import SearchScheduler
from hcl_amr_dist.model.forking import limit_threads_if_forked
from hcl_amr_dist.model.hardware import has_cpu_feature, select_compute_dtype, select_device
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.model.quantization import Int8Network
from hcl_amr_dist.model.serialization import ModelArtifact
from hcl_amr_dist.storage.model_names import DEFAULT_MODEL

# A window is the sentences of one search. A stream starts with small windows, to lower its latency.
_FIRST_WINDOW_SIZE, _CPU_WINDOW_SIZE, _GPU_WINDOW_SIZE = 8, 512, 16_384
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
        device = select_device(device)
        validate_precision(precision)
        if isinstance(model, ModelReference):
            model = model.load_model()
        supports_int8 = device.type == "cpu" and has_cpu_feature("avx2")
        if precision == "int8" and not supports_int8:
            raise UserError("precision int8 needs an x86 CPU with AVX2 as the device")
        self.codec, self._margin = SentenceCodec(model), margin
        self._max_window_size = _CPU_WINDOW_SIZE if device.type == "cpu" else _GPU_WINDOW_SIZE
        if precision in ("auto", "int8") and supports_int8:
            self._network: Network = Int8Network.quantize_model(model)
        else:
            dtype = select_compute_dtype(precision, device)
            weights = {name: weight.to(device).to(dtype) for name, weight in model.weights.items()}
            self._network = Network.from_weights(model.architecture, weights)
        self.scheduler = SearchScheduler(self._network.eval(), model.vocabulary)
        self._batcher = CallBatcher(self.scheduler.search_sources)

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
    def parse(self, sentences: str, beam: int = 5, n_best: int = 1) -> Result: ...  # type: ignore[overload-overlap]
    @overload
    def parse(self, sentences: Iterable[str], beam: int = 5, n_best: int = 1) -> list[Result]: ...
    def parse(self, sentences: str | Iterable[str], beam: int = 5, n_best: int = 1) -> Result | list[Result]:
        """Return one result for each sentence, in order, or the result of a single string.

        With `n_best` above 1, the beam is at least that wide and is not pruned.
        """
        if isinstance(sentences, str):
            return next(self.stream([sentences], beam, n_best))
        _reject_table(sentences)
        return list(self.stream(list(sentences), beam, n_best))

    def parse_text(self, text: str, beam: int = 5, n_best: int = 1) -> list[Result]:
        """Split `text` into sentences and parse them. Each result's `span` has its character offsets."""
        from hcl_amr_dist.amr.sentence_splitting import split_sentences

        spans = split_sentences(text)
        results = self.parse([text[start:end] for start, end in spans], beam, n_best)
        return [replace(result, span=span) for result, span in zip(results, spans, strict=True)]

    def stream(self, sentences: Iterable[str], beam: int = 5, n_best: int = 1) -> Iterator[Result]:
        """Like `parse`, but lazy, with memory use independent of the input's length."""
        config = self.build_search_config(beam, n_best)
        _reject_table(sentences)
        offset, remaining = 0, iter([sentences] if isinstance(sentences, str) else sentences)
        window_size = self._max_window_size if isinstance(sentences, Sized) else _FIRST_WINDOW_SIZE
        while window := ["" if _is_missing(item) else item for item in islice(remaining, window_size)]:
            yield from self._parse_window(window, config, n_best, offset)
            offset += len(window)
            window_size = min(4 * window_size, self._max_window_size)

    def build_search_config(self, beam: int, n_best: int) -> BeamSearchConfig:
        for name, value in (("the beam", beam), ("n_best", n_best)):
            if not 1 <= value <= MAX_BEAM:
                raise UserError(f"{name} must be from 1 to {MAX_BEAM}, not {value}")
        return BeamSearchConfig(max(beam, n_best), self._margin if n_best == 1 else math.inf)

    def _parse_window(
        self, sentences: list[str], config: BeamSearchConfig, n_best: int, offset: int
    ) -> list[Result]:
        """`offset` is the index of the first sentence in the whole input."""
        results: dict[int, Result] = {}
        indices_by_source: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for index, source in enumerate(self.codec.encode_sentences(sentences)):
            if isinstance(source, tuple):
                indices_by_source[source].append(index)
            else:
                results[index] = Result(sentences[index], source)
        sources = list(indices_by_source)

        def build_results(source_index: int, hypotheses: list[Hypothesis]) -> None:
            for index in indices_by_source[sources[source_index]]:
                results[index] = self.codec.build_result(sentences[index], hypotheses, n_best)

        self._batcher.search_sources([np.array(source) for source in sources], config, build_results)
        return [
            replace(results[index], index=offset + index, has_n_best=n_best > 1)
            for index in range(len(sentences))
        ]


@lru_cache(maxsize=1)
def _load_unpickled_parser(*arguments: Any) -> Parser:
    """`multiprocessing.Pool.map` pickles its function, and so the parser, again for each chunk."""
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
    """Iterating over these would give column names, keys or bytes."""
    if isinstance(sentences, Mapping | bytes) or hasattr(type(sentences), "columns"):
        kind = type(sentences).__name__
        raise TypeError(f"expected a sentence or an iterable of sentences, such as one column, not a {kind}")
