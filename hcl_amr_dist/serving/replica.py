"""One replica of the server's parser, which follows its registry alias."""

import asyncio
import json
import logging
from dataclasses import replace
from threading import Event, Thread
from typing import Any, NamedTuple

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.codec import ParseCall
from hcl_amr_dist.inference.model_resolver import pin_model_version, resolve_model_directory
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.inference.records import Record
from hcl_amr_dist.model.serialization import hash_model_directory
from hcl_amr_dist.serving.protocol import ParseTask
from hcl_amr_dist.storage.model_names import RegistryUri, is_alias, is_registry_uri

logger = logging.getLogger(__name__)

_PROBE_SENTENCE = "Go."
_CPU_BATCH_TOKENS = 400  # It is lower than for a corpus, to shorten a step and so a request's latency.


class _LoadedModel(NamedTuple):
    name: str
    version: str
    parser: Parser


class ParserReplica:
    """Implements `ParserBackend`. A request finishes on the version on which it started."""

    def __init__(
        self, model: str, device: str = "auto", precision: str = "auto", reload_seconds: float = 10
    ) -> None:
        self._model = model
        self._device = device
        self._precision = precision
        self._stop_event = Event()
        self._loaded = self._load_model(pin_model_version(model))
        if is_alias(model) and reload_seconds:
            Thread(target=self._follow_alias, args=[reload_seconds], daemon=True).start()

    async def get_model_version(self) -> str:
        return self._loaded.version

    async def parse_task(self, task: ParseTask) -> dict[str, Any]:
        _, version, parser = self._loaded
        sentences = [item if isinstance(item, str) else "" for item in task.sentences]
        call = parser.submit_sentences(sentences, task.options)
        await asyncio.gather(*(asyncio.wrap_future(request.future) for request in call.distinct_requests))
        return {"model": version, "results": await asyncio.to_thread(_build_records, task, call)}

    def close(self) -> None:
        """Stop following the alias."""
        self._stop_event.set()

    def _load_model(self, model: str) -> _LoadedModel:
        """Load the pinned name `model`, and check that it parses a sentence."""
        directory = resolve_model_directory(model)
        parser = Parser.load(directory, device=self._device, precision=self._precision)
        parser.queue.cpu_batch_tokens = _CPU_BATCH_TOKENS
        if is_registry_uri(model):
            version = str(RegistryUri.parse(model).remove_store())
        else:
            version = f"sha256:{hash_model_directory(directory)}"
        try:
            parser.parse(_PROBE_SENTENCE, beam=1)
        except Exception as error:
            raise UserError(f"{version} fails to parse a sentence: {error!r}") from error
        return _LoadedModel(model, version, parser)

    def _follow_alias(self, interval_seconds: float) -> None:
        """Swap in each new version that loads and parses."""
        last_message = ""
        while not self._stop_event.wait(interval_seconds):
            previous_version = self._loaded.version
            try:
                model = pin_model_version(self._model)
                if model != self._loaded.name:
                    self._loaded = self._load_model(model)
                    logger.info(f"Now serving {self._loaded.version} instead of {previous_version}")
            except Exception as error:  # No error may end this thread, or the alias would not be followed.
                message = f"Still serving {previous_version}, since {self._model} cannot be loaded: {error}"
                if message != last_message:
                    logger.warning(message)
                last_message = message
            else:
                last_message = ""


def _build_records(task: ParseTask, call: ParseCall) -> list[Record]:
    records = []
    for index, (item, result) in enumerate(zip(task.sentences, call.collect_results(), strict=True)):
        span = task.spans[index] if task.spans else None
        record = replace(result, span=span).to_dict(task.options.align, task.options.triples)
        if not isinstance(item, str | None):
            cause = f"sentences[{index}] must be a string, not {type(item).__name__}"
            record |= {"sentence": json.dumps(item), "status": "malformed", "cause": cause}
        records.append(record)
    return records
