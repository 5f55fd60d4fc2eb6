"""Downloading a public corpus, and converting and splitting it into PENMAN files."""

import json
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from hcl_amr_dist.amr.corpus import Block, format_entry, split_lines
from hcl_amr_dist.amr.sentences import normalize_sentence
from hcl_amr_dist.data.catalog import PublicCorpus
from hcl_amr_dist.data.selection import find_training_error
from hcl_amr_dist.storage.outputs import open_text_output
from hcl_amr_dist.storage.transfer import download_file

logger = logging.getLogger(__name__)

# It receives an output's path, one of its source files, and the text of every source file.
type _Converter = Callable[[str, str, dict[str, str]], Iterator[Block]]

_LITTLE_PRINCE_SPLITS = {"dev": slice(0, 145), "test": slice(145, 288), "train": slice(288, None)}
_OPEN_STS_GENRES_BY_OUTPUT = {
    "silver/sts-headlines.amr.gz": {"headlines"},
    "silver/sts-forums.amr.gz": {"answers-forums", "answer-answer"},
    "silver/sts-captions.amr.gz": {"images", "track5.en-en"},
}
# Microsoft's two genres are non-commercial. The `deft` genres are LDC text, so no output has them.
_STS_GENRES_BY_OUTPUT = _OPEN_STS_GENRES_BY_OUTPUT | {
    "silver/bamboo-sts.amr.gz": {"MSRpar", "MSRvid"}.union(*_OPEN_STS_GENRES_BY_OUTPUT.values())
}
_VERBATIM_CONVERTERS = ("penman", "little-prince")  # These keep repeated sentences, as published scores do.


def download_corpus(corpus: PublicCorpus, directory: Path, base_url: str) -> dict[str, int]:
    """Write the corpus's files under `directory`, and return each one's graph count."""
    texts = {}
    graph_counts = {}
    for source, sha256 in corpus.sha256.items():
        with download_file(
            f"{base_url.rstrip('/')}/{corpus.repository}/{corpus.commit}/{source}", sha256
        ) as path:
            texts[source] = path.read_text(encoding="utf-8")
    for output, sources in corpus.outputs.items():
        blocks = [
            block for source in sources for block in _CONVERTERS[corpus.converter](output, source, texts)
        ]
        valid_blocks = list(filter(_is_trainable, blocks))
        invalid_count = len(blocks) - len(valid_blocks)
        if invalid_count:
            logger.info(f"{output}: excluded {invalid_count:,} of {len(blocks):,} entries, which are invalid")
        if corpus.converter not in _VERBATIM_CONVERTERS:
            valid_blocks = list(_remove_repeated_sentences(valid_blocks, corpus.name))
        with open_text_output(directory / output, []) as file:
            file.writelines(
                format_entry(block.metadata, "\n".join(block.lines).strip()) for block in valid_blocks
            )
        graph_counts[output] = len(valid_blocks)
    return graph_counts


def _is_trainable(block: Block) -> bool:
    entry = block.parse_entries()[0]
    return bool(entry.graph) and not find_training_error(entry)


def _remove_repeated_sentences(blocks: list[Block], name: str) -> Iterator[Block]:
    seen: set[str] = set()
    for block in blocks:
        sentence = block.metadata["snt"]
        key = normalize_sentence(sentence)
        if key not in seen:
            seen.add(key)
            yield replace(block, metadata={"id": f"{name}.{len(seen)}", "snt": sentence})


def _split_penman(output: str, source: str, texts: dict[str, str]) -> Iterator[Block]:
    blocks = split_lines(texts[source].split("\n"), source)
    return (block for block in blocks if not block.metadata.keys().isdisjoint(("snt", "tok")))


def _split_little_prince(output: str, source: str, texts: dict[str, str]) -> Iterator[Block]:
    return iter(list(_split_penman(output, source, texts))[_LITTLE_PRINCE_SPLITS[Path(output).stem]])


def _split_after_header(output: str, source: str, texts: dict[str, str]) -> Iterator[Block]:
    """Yield the entries after the first, which is the parse of a table's column name."""
    return islice(_split_penman(output, source, texts), 1, None)


def _split_sts(output: str, source: str, texts: dict[str, str]) -> Iterator[Block]:
    """Yield the entries whose genre is in `_STS_GENRES_BY_OUTPUT[output]`."""
    rows = texts[f"sts/orig.{source.split('.')[1]}.txt"].rstrip("\n").split("\n")
    blocks = _split_penman(output, source, texts)
    genres = _STS_GENRES_BY_OUTPUT[output]
    return (block for row, block in zip(rows, blocks, strict=False) if row.split("\t")[1] in genres)


def _split_ewt(output: str, source: str, texts: dict[str, str]) -> Iterator[Block]:
    """Yield the entries with underscores for the spaces of `:wiki` titles, as the gold corpora have."""
    text = re.sub(r'(?<=:wiki ")[^"\n]*', lambda title: title[0].replace(" ", "_"), texts[source])
    return _split_penman(output, source, {source: text})


def _split_dictionary(output: str, source: str, texts: dict[str, str]) -> Iterator[Block]:
    """Yield the dictionary's own entries. Those with other ids are from LDC corpora."""
    return (
        block
        for block in _split_penman(output, source, texts)
        if block.metadata.get("id", "").startswith("isi_")
    )


def _split_massive(output: str, source: str, texts: dict[str, str]) -> Iterator[Block]:
    for record in map(json.loads, texts[source].strip().split("\n")):
        if record["locale"] == "en-US" and Path(output).name.startswith(record["partition"]):
            yield Block(source, metadata={"snt": record["utt"]}, lines=record["raw_amr"].split("\n"))


def _split_guidelines(output: str, source: str, texts: dict[str, str]) -> Iterator[Block]:
    """Yield each code block's graph once for each paragraph of the quotation that follows it."""
    for graph, quotation in re.findall(r"```lisp\n([^`]*)```\s*((?:>.*\n)+)", texts[source]):
        for paragraph in re.split(r"(?m)^>\s*$", quotation):
            sentence = " ".join(re.sub(r"(?m)^>|\*\*|`", "", paragraph).split())
            yield Block(source, metadata={"snt": sentence}, lines=graph.split("\n"))


_CONVERTERS: dict[str, _Converter] = {
    "penman": _split_penman,
    "distinct": _split_penman,
    "little-prince": _split_little_prince,
    "headed": _split_after_header,
    "sts": _split_sts,
    "ewt": _split_ewt,
    "dictionary": _split_dictionary,
    "massive": _split_massive,
    "guidelines": _split_guidelines,
}
