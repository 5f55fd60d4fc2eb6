"""Segmenting and comparing sentences."""

import html
import re
import unicodedata

# Text that tokenizers insert, delete or replace: bracket escapes such as -LRB-, punctuation and whitespace.
_IGNORED_TEXT_PATTERN = re.compile(r"-[lr][rsc]b-|[\W_]")


def split_sentences(text: str) -> list[tuple[int, int]]:
    """Return each sentence's start and end. A blank line ends a sentence, and a single line break does not.

    >>> text = "Dr. Reed left at 4 p.m. on foot.  Why?\\n\\nNotes"
    >>> [text[start:end] for start, end in split_sentences(text)]
    ['Dr. Reed left at 4 p.m. on foot.', 'Why?', 'Notes']
    """
    from nupunkt import sent_spans

    spans = []
    for paragraph in re.finditer(r"\S.*(?:\n.*\S.*)*", text):
        for start, end in sent_spans(paragraph[0]):
            if sentence := (segment := paragraph[0][start:end]).strip():
                offset = paragraph.start() + start + len(segment) - len(segment.lstrip())
                spans.append((offset, offset + len(sentence)))
    return spans


def normalize_sentence(sentence: str) -> str:
    """Reduce `sentence` to its case-folded letters and digits.

    >>> normalize_sentence("Don’t (ever) go!") == normalize_sentence("do n't -LRB- ever -RRB- go !")
    True
    """
    return _IGNORED_TEXT_PATTERN.sub("", unicodedata.normalize("NFKC", html.unescape(sentence)).casefold())
