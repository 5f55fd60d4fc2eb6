"""Comparing sentences."""

import html
import re
import unicodedata

# Text that tokenizers insert, delete or replace: bracket escapes such as -LRB-, punctuation and whitespace.
_IGNORED_TEXT_PATTERN = re.compile(r"-[lr][rsc]b-|[\W_]")


def normalize_sentence(sentence: str) -> str:
    """Reduce `sentence` to its case-folded letters and digits.

    >>> normalize_sentence("Don’t (ever) go!") == normalize_sentence("do n't -LRB- ever -RRB- go !")
    True
    """
    return _IGNORED_TEXT_PATTERN.sub("", unicodedata.normalize("NFKC", html.unescape(sentence)).casefold())
