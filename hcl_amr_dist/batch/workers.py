"""The interface of a parse job's workers, and the in-process implementation."""

import json
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from hcl_amr_dist.batch.predictions import predict_sentences
from hcl_amr_dist.inference.parser import Parser
from hcl_amr_dist.model.hardware import select_device
from hcl_amr_dist.parse_options import ParseOptions


class ChunkTask(NamedTuple):
    key: str
    sentences: list[str]


class WorkerPool(Protocol):
    @property
    def precision(self) -> str: ...

    def start_workers(self) -> tuple[int, bool]:
        """Return the number of workers, and whether they use GPUs."""

    def run_tasks(
        self, model_directory: Path, options: ParseOptions, tasks: Iterator[ChunkTask]
    ) -> Generator[tuple[str, str]]:
        """Yield each task's key and its predictions as JSON, in any order."""

    def close(self) -> None: ...


def predict_chunk(parser: Parser, sentences: list[str], options: ParseOptions) -> str:
    return json.dumps(list(predict_sentences(parser, sentences, options)))


@dataclass(frozen=True)
class LocalWorkerPool:
    device: str = "auto"
    precision: str = "auto"

    def start_workers(self) -> tuple[int, bool]:
        return 1, select_device(self.device).type == "cuda"

    def close(self) -> None:
        pass

    def load_parser(self, model_directory: Path) -> Parser:
        return Parser.load(model_directory, device=self.device, precision=self.precision)

    def run_tasks(
        self, model_directory: Path, options: ParseOptions, tasks: Iterator[ChunkTask]
    ) -> Generator[tuple[str, str]]:
        parser = self.load_parser(model_directory)
        for key, sentences in tasks:
            yield key, predict_chunk(parser, sentences, options)
