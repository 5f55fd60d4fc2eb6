"""Validating a corpus and computing its statistics."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, TextIO

import numpy as np

from hcl_amr_dist.amr.corpus import NO_GRAPHS_MESSAGE, Block, Entry, format_entry
from hcl_amr_dist.amr.frames import find_unknown_arguments, find_unknown_frames
from hcl_amr_dist.amr.grammar import MAX_NODES, MAX_TOKENS
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.linearization import Token, TokenKind, delinearize, linearize
from hcl_amr_dist.amr.reader import split_file
from hcl_amr_dist.config.schema import ModelConfig
from hcl_amr_dist.data.examples import tokenize_corpus
from hcl_amr_dist.data.selection import find_training_error
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.linearizations.base import Vocabulary
from hcl_amr_dist.progress import StatusLine
from hcl_amr_dist.storage.files import is_stream
from hcl_amr_dist.storage.reading import ReaderOptions

type BlockSource = Callable[[], Iterator[Block | InputFileError]]
"""Yields a corpus's blocks, and the error of each file that cannot be read."""

_VARIABLE_PATTERN = re.compile(r"[a-z]\d*|[a-z]{2}\d+")


@dataclass
class CorpusReport:
    """A corpus's statistics. Errors prevent training, and notes do not. Lengths are histograms."""

    is_fully_parsed: bool = True  # Whether every entry was parsed.
    is_every_file_read: bool = True
    errors: list[InputFileError] = field(default_factory=list)
    notes: list[InputFileError] = field(default_factory=list)
    files: Counter[str] = field(default_factory=Counter)
    depths: Counter[int] = field(default_factory=Counter)
    lengths: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    tokens: Counter[Token] = field(default_factory=Counter)
    unknown_frames: Counter[str] = field(default_factory=Counter)
    unknown_arguments: Counter[str] = field(default_factory=Counter)
    _sentences: dict[str, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    _ids: dict[tuple[str, str], int] = field(default_factory=dict)

    def add_entry(self, entry: Entry) -> None:
        error = find_training_error(entry)
        if error:
            self.errors.append(error)
        if entry.error:
            self.is_fully_parsed = False
            return
        first_seen = self._ids.setdefault((entry.path, entry.id), entry.line) if entry.id else entry.line
        if first_seen != entry.line:
            self.notes.append(entry.build_error(f"the id {entry.id} is also on line {first_seen}"))
        if entry.graph is None:
            self.notes.append(entry.build_error("the sentence has no graph, so training excludes it"))
            return
        graph = entry.graph
        tokens = linearize(entry.graph)
        self.files[entry.path] += 1
        self.depths[graph.depth] += 1
        self.tokens.update(tokens)
        self.unknown_frames.update(find_unknown_frames(graph))
        self.unknown_arguments.update(find_unknown_arguments(graph))
        sizes = {
            "concepts": len(graph.nodes),
            "reentrancies": graph.reentrancy_count,
            "graph_tokens": len(tokens),
        }
        if entry.sentence:
            sizes["words"] = len(entry.sentence.split())
            self._sentences["".join(entry.sentence.casefold().split())].setdefault(entry.path, entry.line)
        for name, size in sizes.items():
            self.lengths[name][size] += 1
        for kind, text in tokens:
            if kind is TokenKind.CONSTANT and _VARIABLE_PATTERN.fullmatch(text):
                self.notes.append(
                    entry.build_error(f"`{text}` is defined nowhere, so it is read as a constant")
                )

    def fit_vocabulary(self, vocabulary: Vocabulary) -> Vocabulary:
        """Return a trained model's vocabulary unchanged, or extend a bare tokenizer's as training would."""
        if vocabulary.is_extensible:
            return vocabulary.extend_with_corpus(self.tokens, ModelConfig().min_frame_count)
        return vocabulary

    def measure_token_ids(self, entry: Entry, graph: Graph, vocabulary: Vocabulary) -> None:
        examples, too_long_indices = tokenize_corpus(vocabulary, [entry.sentence or ""], [graph], MAX_TOKENS)
        if too_long_indices:
            self.notes.append(
                entry.build_error(f"{entry.name} is over {MAX_TOKENS:,} tokens, so training excludes it")
            )
        else:
            self.lengths["source_ids"][len(examples.sources[0])] += 1
            self.lengths["target_ids"][len(examples.targets[0])] += 1

    def to_dict(self) -> dict[str, Any]:
        return {
            "graphs": self.files.total(),
            "files": dict(self.files),
            "depths": dict(sorted(self.depths.items())),
            "buckets": self._compute_depth_buckets(),
            "lengths": {name: _summarize_histogram(counts) for name, counts in self.lengths.items()},
            "shared_sentences": self._find_shared_sentences(),
            "unknown_frames": dict(self.unknown_frames.most_common()),
            "unknown_arguments": dict(self.unknown_arguments.most_common()),
            "notes": list(map(_convert_error_to_dict, self.notes)),
            "faults": list(map(_convert_error_to_dict, self.errors)),
        }

    def _compute_depth_buckets(self) -> list[dict[str, int]]:
        """Return each depth's graph count, and the pool sizes of its two curriculum episodes."""
        depths = range(1, max(self.depths, default=0) + 1)
        instance_pool_sizes = list(accumulate(self.depths[depth] for depth in depths))
        structure_pool_sizes = accumulate(
            self.depths.total() - shallower_count for shallower_count in [0, *instance_pool_sizes]
        )
        return [
            {
                "depth": depth,
                "graphs": self.depths[depth],
                "structure_pool": structure,
                "instance_pool": instance,
            }
            for depth, structure, instance in zip(
                depths, structure_pool_sizes, instance_pool_sizes, strict=False
            )
        ]

    def _find_shared_sentences(self) -> list[dict[str, Any]]:
        """Return each group of files that share sentences, with each sentence's line in each file."""
        lines = defaultdict(list)
        for line_by_path in self._sentences.values():
            if len(line_by_path) > 1:
                lines[tuple(line_by_path)].append(list(line_by_path.values()))
        return [{"files": list(files), "lines": numbers} for files, numbers in lines.items()]


def open_corpus(paths: list[str], options: ReaderOptions) -> BlockSource:
    """Return a rereadable source of the blocks of `paths`. A pipe is kept in memory."""

    def split_or_report(path: str) -> Iterator[Block | InputFileError]:
        try:
            yield from split_file(path, options)
        except InputFileError as error:
            yield error

    piped = {path: list(split_or_report(path)) for path in paths if is_stream(path)}
    return lambda: (block for path in paths for block in piped.get(path) or split_or_report(path))


def inspect_corpus(read_blocks: BlockSource, vocabulary: Vocabulary | None = None) -> CorpusReport:
    """Return the corpus's report. With `vocabulary`, lengths are also measured in token ids."""
    report = CorpusReport()
    paths = dict[str, None]()
    for item in _scan_with_progress(read_blocks, "Read"):
        paths[item.path] = None
        if isinstance(item, InputFileError):
            report.errors.append(item)
            report.is_fully_parsed = False
            report.is_every_file_read = False
        else:
            report.add_entry(item)
    explained_paths = {*report.files, *(error.path for error in report.errors)}
    empty_paths = dict.fromkeys(path for path in paths if path not in explained_paths)
    report.errors += [InputFileError(path, None, NO_GRAPHS_MESSAGE) for path in empty_paths]
    report.notes = [note for note in report.notes if note.path not in empty_paths]
    if vocabulary:
        vocabulary = report.fit_vocabulary(vocabulary)
        for item in _scan_with_progress(read_blocks, "Tokenized"):
            if isinstance(item, Entry) and item.graph:
                report.measure_token_ids(item, item.graph, vocabulary)
    return report


def write_round_trip(read_blocks: BlockSource, vocabulary: Vocabulary, file: TextIO) -> None:
    """Write each valid entry after encoding and decoding it, with its original variable names."""
    for entry in _scan_with_progress(read_blocks, "Wrote"):
        if isinstance(entry, InputFileError):
            raise entry
        if entry.graph is None:
            file.write("" if entry.error else format_entry({"status": "no-graph"} | entry.metadata, None))
            continue
        variable_names = [
            step.target for step in entry.graph.traverse_depth_first() if step.concept is not None
        ]
        if len(variable_names) > MAX_NODES:
            raise entry.build_error(
                f"{entry.name} has {len(variable_names)} variables, and there are {MAX_NODES} pointers"
            )
        tokens = vocabulary.decode(vocabulary.encode(linearize(entry.graph)))
        file.write(format_entry(entry.metadata, delinearize(tokens, variable_names)))


def _scan_with_progress(read_blocks: BlockSource, progress_label: str) -> Iterator[Entry | InputFileError]:
    with StatusLine() as status:
        for block_count, block in enumerate(read_blocks(), 1):
            status.show(f"{progress_label} {block_count:,} entries")
            yield from [block] if isinstance(block, InputFileError) else block.parse_entries()


def _summarize_histogram(counts: Counter[int]) -> dict[str, float]:
    sizes, weights = np.array(list(counts.items())).T
    median, percentile_95 = np.quantile(sizes, [0.5, 0.95], weights=weights, method="inverted_cdf").tolist()
    return {
        "mean": round(float(np.average(sizes, weights=weights)), 1),
        "median": median,
        "p95": percentile_95,
        "max": max(counts),
    }


def _convert_error_to_dict(error: InputFileError) -> dict[str, Any]:
    return {"file": error.path, "line": error.line, "cause": error.cause}
