"""Corpus entries, and their syntax in a PENMAN file."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise

from hcl_amr_dist.amr.dialects import convert_umr_lines, is_umr, reject_unsupported_format
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.notation import parse_graphs
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.files import describe_invalid_text, is_valid_text
from hcl_amr_dist.storage.reading import DEFAULT_READER_OPTIONS, ReaderOptions, describe_option

NO_GRAPH = "(a / amr-empty)"
NO_GRAPHS_MESSAGE = "it holds no graphs"
HEAD_LINE_COUNT = 50  # lines or rows that are inspected to detect a format and its columns

_EXACT_SENTENCE_KEY = "snt-json"
_IDENTIFYING_KEYS = {"id", "snt", "tok"}
_METADATA = re.compile(r"\s*#+\s*::\S")
_ENDS_IN_ROLE = re.compile(r':[^\s"():]+\s*$')


@dataclass(frozen=True, slots=True)
class Entry:
    """A graph with its `# ::key value` metadata, and the line on which it starts.

    `graph` is None for a sentence that has none: metadata with nothing under it, or a parser's
    `(a / amr-empty)` under a `# ::status` line.
    """

    path: str
    line: int
    metadata: dict[str, str]
    graph: Graph | None
    error: InputFileError | None = None  # An invalid entry has no graph.

    @property
    def id(self) -> str | None:
        return self.metadata.get("id") or None

    @property
    def sentence(self) -> str | None:
        return self.metadata.get("snt") or self.metadata.get("tok") or None

    @property
    def name(self) -> str:
        """The entry's name in messages."""
        return f"graph {self.id}" if self.id else "the graph"

    @property
    def location(self) -> str:
        return f"{self.path}, line {self.line}" + (f" ({self.id})" if self.id else "")

    def remove_wiki(self) -> Entry:
        return replace(self, graph=self.graph and self.graph.remove_wiki())

    def build_error(self, cause: str) -> InputFileError:
        return InputFileError(self.path, self.line, cause)

    def describe_missing_sentence(self) -> str:
        keys = ", ".join(f"::{key}" for key, value in self.metadata.items() if value and key != "id")
        advice = f"; select one of {keys} with {describe_option('sentence_key')}" if keys else ""
        return f"{self.name} has no `::snt`{advice}"


@dataclass(slots=True)
class Block:
    """The unparsed lines of one entry, so that parsing can be distributed over processes."""

    path: str
    metadata_line: int = 0
    metadata: dict[str, str] = field(default_factory=dict)
    follows_blank_line: bool = False
    is_double_spaced: bool = False
    graph_line: int = 0
    lines: list[str] = field(default_factory=list)
    error: InputFileError | None = None

    def parse_entries(self) -> list[Entry]:
        """Return one entry, or several if graphs without metadata follow each other."""
        try:
            graphs = [] if self.error else self._parse_graphs()
        except InputFileError as error:
            self.error = error
        if self.error:
            return [Entry(self.path, self.metadata_line or self.graph_line, self.metadata, None, self.error)]
        entries = [Entry(self.path, line, {}, graph) for line, graph in graphs]
        if self.metadata:
            graph = graphs[0][1] if graphs else None
            if graph and "status" in self.metadata and list(graph.nodes.values()) == [("amr-empty", [])]:
                graph = None
            entries[:1] = [Entry(self.path, self.metadata_line, self.metadata, graph)]
        return entries

    def _parse_graphs(self) -> list[tuple[int, Graph]]:
        graphs = list(parse_graphs("\n".join(self.lines), self.path, self.graph_line))
        if len(graphs) > 1 and self.metadata.keys() & _IDENTIFYING_KEYS:
            name = f"entry {self.metadata['id']}" if self.metadata.get("id") else "the entry"
            cause = f"a second root in {name}; join the graphs, or give each its own entry"
            raise InputFileError(self.path, graphs[1][0], cause)
        return graphs


def format_entry(metadata: dict[str, str], graph: Graph | str | None) -> str:
    """Return one entry of a corpus file, with its trailing blank line.

    `penman` starts a key at every `::`, so a value has `: :` instead. Such a sentence is repeated as JSON.
    """
    if "::" in metadata.get("snt", ""):
        metadata = metadata | {_EXACT_SENTENCE_KEY: json.dumps(metadata["snt"]).replace(":", "\\u003a")}
    values: dict[str, str] = {}
    for name, value in metadata.items():
        key = re.sub(r"\s+|::+|^:|^$", "_", name.strip())
        while key in values or (key != name and key in metadata):
            key += "_"
        values[key] = re.sub(":(?=:)", ": ", " ".join(value.splitlines()))
    comments = [f"# ::{key} {value}".rstrip() for key, value in values.items()]
    return "\n".join([*comments, graph.to_penman() if isinstance(graph, Graph) else graph or NO_GRAPH, "\n"])


def split_lines(
    lines: Iterable[str], path: str, options: ReaderOptions = DEFAULT_READER_OPTIONS
) -> Iterator[Block]:
    """Split a PENMAN or UMR file into blocks. An error that concerns the whole file is raised."""
    lines = iter(lines)
    head_lines = list(islice(lines, HEAD_LINE_COUNT))
    reject_unsupported_format(head_lines, path)
    lines = chain(head_lines, lines)
    sentence_key = (options.sentence_key or "snt").removeprefix("::")
    for block in _split_blocks(
        convert_umr_lines(lines) if is_umr(head_lines) else lines, path, sentence_key, options
    ):
        metadata = block.metadata
        if sentence_key != "snt":
            metadata.pop("tok" if sentence_key != "tok" else "", None)
            metadata["snt"] = metadata.pop(sentence_key, "")
        with suppress(KeyError, ValueError):
            exact_sentence = str(json.loads(metadata.pop(_EXACT_SENTENCE_KEY)))
            if "".join(exact_sentence.split()) == "".join(metadata["snt"].split()):  # `::snt` was not edited.
                metadata["snt"] = exact_sentence
        yield block


def _split_blocks(
    lines: Iterable[str], path: str, sentence_key: str, options: ReaderOptions
) -> Iterator[Block]:
    """Split where a graph starts a line, and where metadata cannot belong to the current entry."""
    # A sentence extends to the end of its line. Any other value ends at the next key.
    field_pattern = re.compile(
        rf"::(?:(snt|tok|{re.escape(sentence_key)})(?!\S)(.*)|(\S+)((?:\s(?!::\S)|\S)*))", re.DOTALL
    )
    block = Block(path)
    is_empty = True
    for line_number, (previous_line, line) in enumerate(pairwise(chain([""], lines)), 1):
        stripped = line.lstrip()
        if "\0" in line:
            raise InputFileError(path, line_number, describe_invalid_text(options.encoding))
        if stripped.startswith("#"):
            if _METADATA.match(line):
                fields = {
                    text_key or key: (text or value).strip()
                    for text_key, text, key, value in field_pattern.findall(line)
                }
                is_repetition = line == previous_line
                keys = set() if is_repetition else fields.keys() & _IDENTIFYING_KEYS
                if block.lines or _starts_next_entry(block, keys):
                    yield block
                    block = Block(path)
                    is_empty = False
                block.is_double_spaced |= block.follows_blank_line
                block.metadata |= fields
                block.metadata_line = block.metadata_line or line_number
                block.follows_blank_line = False
            elif block.lines:
                block.lines.append("")
        elif stripped or block.lines:
            if line.startswith("(") and block.lines and _starts_next_graph(block):
                yield block
                block = Block(path)
                is_empty = False
            block.graph_line = block.graph_line or line_number
            block.lines.append(line)
        elif block.metadata:
            block.follows_blank_line = True
        if not (block.error or is_valid_text(line)):
            block.error = InputFileError(path, line_number, describe_invalid_text(options.encoding))
    if block.lines or block.error or block.metadata.keys() & _IDENTIFYING_KEYS:
        yield block
    elif is_empty:
        raise InputFileError(path, None, NO_GRAPHS_MESSAGE)


def _starts_next_entry(block: Block, keys: set[str]) -> bool:
    """Return whether a new id or sentence implies that the preceding metadata has no graph."""
    has_sentence = "snt" in block.metadata or "tok" in block.metadata
    is_separated = block.follows_blank_line and has_sentence and not block.is_double_spaced
    return bool(keys) and (is_separated or not keys.isdisjoint(block.metadata))


def _starts_next_graph(block: Block) -> bool:
    """Return False after a role, and for a graph that directly follows one with an id or a sentence."""
    if block.lines[-1].strip() and block.metadata.keys() & _IDENTIFYING_KEYS:
        return False
    return not _ENDS_IN_ROLE.search(next(line for line in reversed(block.lines) if line.strip()))
