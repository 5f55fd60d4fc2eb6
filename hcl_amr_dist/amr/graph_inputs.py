"""Conversion of API arguments to corpus entries: paths, PENMAN strings, graph objects and parser results."""

import io
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from hcl_amr_dist.amr.corpus import Entry, split_lines
from hcl_amr_dist.amr.graph import Graph
from hcl_amr_dist.amr.reader import check_entries, parse_blocks, scan_corpus
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.storage.reading import DEFAULT_READER_OPTIONS, ReaderOptions

if TYPE_CHECKING:
    import penman  # type: ignore[import-untyped, unused-ignore]


@runtime_checkable
class ParserResult(Protocol):
    """The interface of a parser result. `penman` is None if there is no graph."""

    @property
    def penman(self) -> str | None: ...
    @property
    def sentence(self) -> str: ...


type GraphInput = str | os.PathLike[str] | Entry | Graph | ParserResult | penman.Graph | penman.Tree | None
type CorpusInput = GraphInput | Iterable[GraphInput]


def read_entries(
    corpus: CorpusInput, name: str, options: ReaderOptions = DEFAULT_READER_OPTIONS
) -> list[Entry]:
    """Convert `corpus` to entries. Error messages refer to an in-memory item as `name[index]`.

    With `on_error="skip"`, an invalid entry keeps its position, and has an `error` instead of a graph.

    >>> [(entry.path, entry.graph) for entry in read_entries(["(c / cat)", None], "gold")]
    [('gold[0]', Graph(top='c', nodes={'c': Node(concept='cat', branches=[])})), ('gold[1]', None)]
    """
    entries: list[Entry] = []
    if isinstance(corpus, str) or not isinstance(corpus, Iterable):
        entries += _convert_to_entries(corpus, name, options)
    elif isinstance(corpus, io.TextIOBase):
        entries += _parse_entries(corpus.read(), str(getattr(corpus, "name", name)), options)
    else:
        for index, item in enumerate(corpus):
            entries += _convert_to_entries(item, f"{name}[{index}]", options)
    if not entries:
        raise InputFileError(name, None, "the input contains no graphs")
    return list(check_entries(entries, options))


def is_path(item: object) -> bool:
    """Whether `item` is a path or a glob. A string that starts like PENMAN must name an existing path."""
    if isinstance(item, str):
        is_penman = "\n" in item or item.lstrip("\ufeff \t")[:1] in ("(", "#", "")
        return not is_penman or os.path.exists(item)  # noqa: PTH110 (Path.exists raises on a long name)
    return isinstance(item, os.PathLike)


def _convert_to_entries(item: object, name: str, options: ReaderOptions) -> Iterable[Entry]:
    if isinstance(item, str | os.PathLike):
        return scan_corpus(item, options) if is_path(item) else _parse_entries(str(item), name, options)
    if isinstance(item, Entry):
        return [item]
    if item is None or isinstance(item, Graph):
        return [Entry(name, 1, {}, item)]
    if isinstance(item, ParserResult):
        text = item.penman
        entries = [Entry(name, 1, {}, None)] if text is None else _parse_entries(text, name, options)
        return [replace(entry, metadata=entry.metadata | {"snt": item.sentence}) for entry in entries]
    return _parse_entries(_serialize_penman_object(item, name), name, options)


def _parse_entries(text: str, name: str, options: ReaderOptions) -> Iterator[Entry]:
    return parse_blocks(split_lines(text.lstrip("\ufeff").split("\n"), name, options))


def _serialize_penman_object(item: object, name: str) -> str:
    import penman  # Imported lazily, to keep it out of the startup time of scoring files.
    from penman.models.amr import model  # type: ignore[import-untyped, unused-ignore]

    if isinstance(item, penman.Tree):
        return str(penman.format(item))
    if not isinstance(item, penman.Graph):
        expected_types = "a path, a PENMAN string, a penman.Graph or a parser result"
        raise InputFileError(name, None, f"expected {expected_types}, found {type(item).__name__}")
    try:
        return str(penman.encode(item, model=model))
    except penman.PenmanError as error:
        raise InputFileError(name, None, f"cannot serialize the penman.Graph: {error}") from error
