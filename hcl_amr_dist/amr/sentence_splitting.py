"""Splitting text into sentences: first at its layout and markup, and then with nupunkt."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

type Span = tuple[int, int]

# nupunkt's model was trained on legal text, and lists thousands of words such as "wall" as abbreviations.
# Of those without an inner period, only these are kept.
_ABBREVIATIONS = """
    mr mrs ms mx dr prof rev fr hon st jr sr messrs mme mlle gen gov sen sens rep reps pres supt det insp
    adm brig capt cmdr col cpl lt maj pvt sgt atty asst assn assoc bros co corp inc ltd dept govt univ inst
    jan feb mar apr jun jul aug sep sept oct nov dec mon tue tues thu thur thurs fri
    ave blvd rd ln hwy mt ft apt ste bldg ala ariz calif colo conn fla ga kan ky md mich minn mont neb nev
    okla tenn va vt wis wyo al approx ca cf ch eq eqs esp est etc excl ext fig figs incl max min nos nr pp
    ref refs resp sp spp suppl tel v viz vol vols vs hr hrs lb lbs oz tbsp tsp
"""
_EMOJI = "[\U0001f000-\U0001faff\u2300-\u23ff\u2600-\u27bf\u2b50\u2b55\ufe0f]"
_EMOJI_RUN = rf"{_EMOJI}(?:\u200d?{_EMOJI})*+"
_LIST_MARKER = r"[ \t]*(?:[-*+•◦▪–]|\d{1,2}[.)]|[a-z]\)|\#{1,6})[ \t]+"
_BLOCK_TAGS = "p|div|br|hr|li|[oud]l|d[td]|h[1-6]|t[rdh]|table|tbody|thead|blockquote|title|body|html"
_TAG_END = r"(?:\s[^<>]{0,2000})?/?>"

# What separates blocks, and belongs to no sentence: a blank line, a list marker or a block-level HTML tag.
_BLOCK_SEPARATOR = re.compile(
    rf"(?m:\n[^\S\n]*$|^{_LIST_MARKER})|</?(?:{_BLOCK_TAGS}){_TAG_END}", re.IGNORECASE
)
_LIST_ITEM_END = re.compile(rf"(?m)^{_LIST_MARKER}.*(?=\n[A-Z])")
# An emoji before a capital letter, unless it is a verb, as in "I ❤ Paris".
_EMOJI_END = re.compile(rf"(?<!\bI )(?<!\b[Ww]e )(?<!{_EMOJI})(?<!\u200d){_EMOJI_RUN}(?=\s*[A-Z])")
_INLINE_TAG = re.compile(rf"</?(?:a|b|i|u|em|strong|span|font|small|mark|sup|sub){_TAG_END}", re.IGNORECASE)
# What may follow a sentence's final punctuation and belong to it: emoji, footnote marks or Markdown emphasis.
_TRAILING_MARKS = re.compile(rf"""(?<=[.!?"”)])(?: ?{_EMOJI_RUN}|\[\d{{1,3}}\]|[*_¹²³⁴-⁹])++""")
_CAPITALIZED_SUBJECT = (
    r"(?!(?:He|She|It|We|You|They|The|No|Nobody|Everyone|Someone|Then)\b)(?:[A-Z][\w.'’-]* ){1,3}"
)
_SPEECH_VERBS = """
    said says asked asks replied answered added shouted yelled cried called screamed whispered muttered
    exclaimed demanded wondered inquired continued repeated snapped sighed laughed wrote told
"""
_ATTRIBUTION = re.compile(rf"{_CAPITALIZED_SUBJECT}(?:{'|'.join(_SPEECH_VERBS.split())})\b")
_ENDS_IN_QUOTED_EXCLAMATION = re.compile(r"""[!?]["'”’)]+$""")
_ENDS_IN_NAME = re.compile(r"\S [A-Z]\w*[!?]$")
_CONTEXT_LENGTH = 80  # characters on each side of a boundary


def split_sentences(text: str) -> list[Span]:
    """Return each sentence's start and end offset. List markers and HTML tags between them are in none.

    A blank line, a list item and a block-level tag end a sentence, and a single line break does not.

    >>> text = "Dr. Reed left at 4 p.m. on foot.  Why?\\n\\nNotes"
    >>> [text[start:end] for start, end in split_sentences(text)]
    ['Dr. Reed left at 4 p.m. on foot.', 'Why?', 'Notes']
    """
    untagged = _INLINE_TAG.sub(_replace_with_spaces, text)
    return [
        (block_start + start, block_start + end)
        for block_start, block_end in _find_blocks(untagged)
        for start, end in _split_block(untagged[block_start:block_end])
    ]


@cache
def _load_tokenizer() -> Any:
    from nupunkt import load_default_model

    tokenizer = load_default_model()
    for abbreviation in list(tokenizer.abbreviations):
        if "." not in abbreviation:
            tokenizer.remove_abbreviation(abbreviation)
    tokenizer.add_abbreviations(_ABBREVIATIONS.split())
    return tokenizer


def _replace_with_spaces(match: re.Match[str]) -> str:
    return " " * len(match[0])


def _find_blocks(text: str) -> Iterator[Span]:
    separators = [match.span() for match in _BLOCK_SEPARATOR.finditer(text)]
    separators += [(match.end(), match.end()) for match in _LIST_ITEM_END.finditer(text)]
    start = 0
    for separator_start, separator_end in [*sorted(separators), (len(text), len(text))]:
        if start < separator_start:
            yield start, separator_start
        start = max(start, separator_end)


def _split_block(block: str) -> Iterator[Span]:
    """Yield spans that cover all of `block` but its whitespace."""
    masked = _TRAILING_MARKS.sub(_replace_with_spaces, block)
    starts = [0]
    for (_, end), (start, _) in pairwise(_load_tokenizer().span_tokenize(masked)):
        before = masked[max(starts[-1], end - _CONTEXT_LENGTH) : end]
        if not _continues_sentence(before, masked[start : start + _CONTEXT_LENGTH]):
            starts.append(start)
    first_word_start = next((index for index, character in enumerate(block) if character.isalnum()), 0)
    starts += [match.end() for match in _EMOJI_END.finditer(block, first_word_start)]
    for start, end in pairwise([*sorted(starts), len(block)]):
        segment = block[start:end]
        if segment.strip():
            yield end - len(segment.lstrip()), start + len(segment.rstrip())


def _continues_sentence(before: str, after: str) -> bool:
    """Return whether the punctuation at the end of `before` ends only a quotation, a name or "No."."""
    if _ENDS_IN_QUOTED_EXCLAMATION.search(before):
        return after[0].islower() or _ATTRIBUTION.match(after) is not None
    if before.endswith("No.") and after[0].isdigit():
        return True
    return after[0].islower() and _ENDS_IN_NAME.search(before) is not None
