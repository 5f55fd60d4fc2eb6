"""One replica of the server's parser, which follows its registry alias."""

import asyncio
import json
import logging
from dataclasses import replace
from threading import Event, Lock, Thread
from typing import Any

import torch

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.continuous import ContinuousParser
from hcl_amr_dist.inference.model_resolver import is_alias, pin_model_version, resolve_model_directory
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.inference.records import Record
from hcl_amr_dist.inference.result import Result
from hcl_amr_dist.model.serialization import hash_model_directory
from hcl_amr_dist.serving.protocol import ParseTask

logger = logging.getLogger(__name__)

_PROBE_SENTENCE = "Go."


class ParserReplica:
    """Implements `ParserBackend`. A request finishes on the version on which it started."""

    def __init__(
        self, model: str, device: str = "auto", precision: str = "auto", reload_seconds: float = 10
    ) -> None:
        self._model, self._device, self._precision = model, device, precision
        self._thread_count = torch.get_num_threads()  # Decoding changes the value that new threads inherit.
        self._pinned_model, self._lock, self._stop_event = pin_model_version(model), Lock(), Event()
        self._version, self._parser = self._load_parser(self._pinned_model)
        if is_alias(model) and reload_seconds:
            Thread(target=self._follow_alias, args=[reload_seconds], daemon=True).start()

    async def get_model_version(self) -> str:
        return self._version

    async def parse_task(self, task: ParseTask) -> dict[str, Any]:
        sentences = [item if isinstance(item, str) else "" for item in task.sentences]
        with self._lock:
            version, futures = self._version, self._parser.submit_sentences(sentences, task.beam, task.n_best)
        results = await asyncio.gather(*map(asyncio.wrap_future, futures))
        if task.align:  # Aligning a large request would stall the other replies.
            return {"model": version, "results": await asyncio.to_thread(_build_records, task, results)}
        return {"model": version, "results": _build_records(task, results)}

    def close(self) -> None:
        self._stop_event.set()
        self._parser.close()

    def _load_parser(self, model: str) -> tuple[str, ContinuousParser]:
        """Return the model's version and its parser, which has parsed a sentence."""
        directory = resolve_model_directory(model)
        parser = Parser.load(directory, device=self._device, precision=self._precision)
        is_registered = model.startswith("models:")
        version = model.partition("?")[0] if is_registered else f"sha256:{hash_model_directory(directory)}"
        continuous_parser = ContinuousParser(parser, self._thread_count)
        [future] = continuous_parser.submit_sentences([_PROBE_SENTENCE], 1, 1)
        if error := future.exception():
            continuous_parser.close()
            raise UserError(f"{version} fails to parse a sentence: {error!r}")
        return version, continuous_parser

    def _follow_alias(self, interval_seconds: float) -> None:
        """Swap in each new version that loads and parses."""
        last_message = ""
        while not self._stop_event.wait(interval_seconds):
            try:
                model = pin_model_version(self._model)
                if model != self._pinned_model:
                    self._swap_parser(model)
            except Exception as error:  # No error may end this thread, or the alias would not be followed.
                message = f"Still serving {self._version}, since {self._model} cannot be loaded: {error}"
                if message != last_message:
                    logger.warning(message)
                last_message = message
            else:
                last_message = ""

    def _swap_parser(self, model: str) -> None:
        previous_version = self._version
        version, parser = self._load_parser(model)
        with self._lock:
            self._parser.close()
            self._pinned_model = model
            self._version = version
            self._parser = parser
        logger.info(f"Now serving {version} instead of {previous_version}")


def _build_records(task: ParseTask, results: list[Result]) -> list[Record]:
    records = []
    for index, (item, result) in enumerate(zip(task.sentences, results, strict=True)):
        span = task.spans[index] if task.spans else None
        record = replace(result, index=index, span=span, has_n_best=task.n_best > 1).to_dict(
            task.align, task.triples
        )
        if not isinstance(item, str | None):
            cause = f"sentences[{index}] must be a string, not {type(item).__name__}"
            record |= {"sentence": json.dumps(item), "status": "malformed", "cause": cause}
        records.append(record)
    return records
