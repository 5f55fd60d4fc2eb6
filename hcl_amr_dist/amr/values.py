"""A sentence's numbers, dates and times, in the spellings that AMR gives them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from dateutil import parser as date_parser
from text_to_num import Token, find_numbers

from hcl_amr_dist.amr.lexicon import MONTHS

_DIGITS = r"\d{1,3}(?:[, \xa0\u202f]\d{3})+(?:\.\d+)?(?!\d)|(?<!\d\.)\d+\.\d+(?!\.?\d)|\d+|(?<![\w.])\.\d+"
_NUMBER = re.compile(rf"(?P<sign>(?<![\w)])[-\u2212–] ?|minus |negative )?(?P<digits>{_DIGITS})", re.ASCII)
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])(\d{1,3}(?:\.\d{3}){1,6}|\d{1,20}),(\d{1,2})(?![\d,])", re.ASCII)
_FRACTION = re.compile(r"(?<![\w/.])(?:(\d{1,9}) )?(\d{1,3})/([1-9]\d{0,2})(?![\d/])", re.ASCII)
_NUMERIC_DATE = re.compile(r"(?<![\d/.-])\d{1,2}([/.-])\d{1,2}\1(\d\d)(?![\d/])|['’](\d\d)(?=s?\b)", re.ASCII)
_TIME = re.compile(
    r"(?<![\d:.])\d{1,2}(?:(?:[:.]\d\d)? ?[ap]\.?m\b|(?::\d\d){1,2}(?: ?[ap]\.?m\b)?)",
    re.ASCII | re.IGNORECASE,
)
# A hyphen, or a comma after a scale, does not end a number in words.
_WORD = re.compile(r"[^\W\d_]+|(?<!llion)(?<!llion )(?<!thousand)(?<!thousand ),|[^\s,-]")
_SCALES = {
    "dozen": 12,
    "hundred": 100,
    "thousand": 10**3,
    "million": 10**6,
    "billion": 10**9,
    "trillion": 10**12,
}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "mln": 10**6, "b": 10**9, "bn": 10**9, "tn": 10**12}
_SCALE = re.compile(rf"[ -]?({'|'.join(_SCALES | _SHORT_SCALES)})\b", re.ASCII | re.IGNORECASE)
_RANGE_SEPARATOR = re.compile(r" ?(?:[-–]|to|and|or) ?[$€£]?")
_MAX_DIGIT_COUNT = 24  # A longer run is a code.
_AMBIGUOUS_WORDS = frozenset({"one", "ones", "first", "second", "zero", "o"})
# Words that imply a value, which a graph may state.
_IMPLIED_FORMS = {
    **{f"{word}s": (str(scale),) for word, scale in _SCALES.items()},
    **{name[:length]: (number,) for number, name in MONTHS.items() for length in (3, 4, 9)},
    **dict.fromkeys(
        ("twice", "both", "couple", "pair", "double", "doubled", "duplicate", "fortnight", "ii"), ("2",)
    ),
    **dict.fromkeys(("thrice", "triple", "tripled", "triplicate", "iii"), ("3",)),
    **dict.fromkeys(("decade", "decades", "tens"), ("10",)),
    "dozen": ("12",),
    "half": ("0.5", "1/2", "2"),
    "quarter": ("0.25", "1/4", "4"),
    "last": ("-1",),
    "noon": ("12:00",),
    "midnight": ("0:00", "00:00"),
}


class SentenceValue(NamedTuple):
    """The value at `sentence[start:end]`.

    Its first form is the usual one, and the others are further readings.
    """

    start: int
    end: int
    forms: tuple[str, ...]
    is_explicit: bool  # Every right graph has one of its forms.


class _Word(Token):  # type: ignore[misc]
    def __init__(self, match: re.Match[str]) -> None:
        self.match = match

    def text(self) -> str:
        return self.match[0]


def find_values(sentence: str) -> list[SentenceValue]:
    """Return the values in the order of their positions. Their spans may overlap.

    >>> [value.forms[0] for value in find_values("$2.5 million by 3 pm on June 14, or twenty-one")]
    ['2500000', '15:00', '6', '14', '21']
    """
    values = [*_find_digit_numbers(sentence), *_find_word_numbers(sentence)]
    return sorted(_merge_readings(values, [*_find_times(sentence), *_find_compound_numbers(sentence)]))


def annotate_values(sentence: str) -> str:
    """Return `sentence` with each explicit value's usual form after it, unless it is written that way.

    >>> annotate_values("Pay $2.5 million and 7.5% by 3 pm on 2021-06-04, or twenty-one days later.")
    'Pay $2.5 million | 2500000 and 7.5% by 3 pm | 15:00 on 2021-06-04, or twenty-one | 21 days later.'
    """
    parts = []
    position = 0
    for start, end, forms, is_explicit in find_values(sentence):
        if is_explicit and start >= position and forms[0].lstrip("0") != sentence[start:end].lstrip("0"):
            parts += [sentence[position:end], " | ", forms[0]]
            position = end
    return "".join([*parts, sentence[position:]])


def format_number(number: Decimal | Fraction) -> str:
    """Return `number` without an exponent or trailing zeros."""
    decimal = Decimal(number.numerator) / number.denominator if isinstance(number, Fraction) else number
    return f"{decimal.normalize():f}"


def _find_digit_numbers(sentence: str) -> Iterator[SentenceValue]:
    for match in _NUMBER.finditer(sentence):
        written = re.sub(r"[^\d.]", "", match["digits"])
        if len(written) > _MAX_DIGIT_COUNT:
            continue
        number = Decimal(written)
        forms = [format_number(number), written]
        if " " in match["digits"]:  # It may be several numbers.
            forms += match["digits"].replace(",", "").split()
        end = match.end()
        scale = _SCALE.match(sentence, end)
        range_end = _RANGE_SEPARATOR.match(sentence, end)
        upper_limit = range_end and _NUMBER.match(sentence, range_end.end())
        shared_scale = upper_limit and _SCALE.match(sentence, upper_limit.end())
        word = (scale or shared_scale or ["", ""])[1].lower()
        if word:
            has_currency = sentence.endswith(("$", "€", "£"), 0, match.start("digits"))
            is_usual = word in _SCALES or has_currency or word in ("k", "bn")
            forms.insert(0 if is_usual else 1, format_number(number * (_SCALES | _SHORT_SCALES)[word]))
            forms = forms[:1] if scale and word in _SCALES else forms
            end = scale.end() if scale and is_usual else end
        if match["sign"]:
            forms.insert(0 if match["sign"][-1] != " " or match["sign"][0].isalpha() else 1, f"-{forms[0]}")
        start = match.start("digits")
        is_in_code = re.search(r"[^\W\d_]-?$", sentence[max(start - 2, 0) : start]) is not None
        yield SentenceValue(start, end, tuple(dict.fromkeys(forms)), not is_in_code)


def _find_word_numbers(sentence: str) -> Iterator[SentenceValue]:
    words = [_Word(match) for match in _WORD.finditer(sentence)]
    previous: SentenceValue | None = None
    for occurrence in find_numbers(words, "en", 0):
        start = words[occurrence.start].match.start()
        end = words[occurrence.end - 1].match.end()
        before = sentence[max(start - 10, 0) : start].lower()
        if re.search(r"\d[ -]?$", before):  # It scales a number in digits.
            continue
        number = Decimal(re.sub(r"[^\d.]", "", occurrence.text))
        forms = [format_number(number)]
        if before.endswith("half a "):
            forms.insert(0, format_number(number / 2))
        if sentence.startswith(" and a half", end):
            forms.insert(0, format_number(number + Decimal("0.5")))
        if sentence.startswith(" dozen", end):
            forms.insert(0, format_number(number * 12))
        if before.endswith(("minus ", "negative ")):
            forms.insert(0, f"-{forms[0]}")
        if (
            re.match(r" (o['’ ]+clock|[ap]\.?m\b|in the |at night)", sentence[end : end + 12])
            and number <= 12
        ):
            forms += [f"{number}:00", f"{number + 12}:00"]
        is_adjacent = previous is not None and start - previous.end <= 1
        if previous and is_adjacent:  # "nineteen eighty", "seven thirty" or "two thirds"
            forms += [separator.join((previous.forms[0], forms[0])) for separator in ("", ":", "/")]
        is_explicit = sentence[start:end].lower() not in _AMBIGUOUS_WORDS and not is_adjacent
        previous = SentenceValue(start, end, tuple(forms), is_explicit)
        yield previous
    for word in words:
        implied_forms = _IMPLIED_FORMS.get(word.text().lower())
        if implied_forms:
            yield SentenceValue(*word.match.span(), implied_forms, False)


def _find_times(sentence: str) -> Iterator[SentenceValue]:
    for match in _TIME.finditer(sentence):
        with suppress(ValueError):
            time = date_parser.parse(re.sub(r"(?<=\d)\.(?=\d)", ":", match[0]).replace(".", ""))
            minutes = f"{time:%M:%S}" if match[0].count(":") == 2 else f"{time:%M}"
            hours = (time.hour, f"{time.hour:02}", time.hour % 12 + 12, time.hour % 12 or 12)
            yield SentenceValue(
                *match.span(), tuple(dict.fromkeys(f"{hour}:{minutes}" for hour in hours)), True
            )


def _find_compound_numbers(sentence: str) -> Iterator[SentenceValue]:
    """Yield fractions, numbers with a decimal comma, and two-digit years."""
    for match in _FRACTION.finditer(sentence):
        number = int(match[1] or 0) + Fraction(int(match[2]), int(match[3]))
        yield SentenceValue(*match.span(), (f"{match[2]}/{match[3]}", format_number(round(number, 3))), True)
    for match in _DECIMAL_COMMA.finditer(sentence):
        yield SentenceValue(
            *match.span(), (format_number(Decimal(f"{match[1].replace('.', '')}.{match[2]}")),), True
        )
    for match in _NUMERIC_DATE.finditer(sentence):
        group = match.lastindex or 0
        yield SentenceValue(*match.span(group), (f"20{match[group]}", f"19{match[group]}"), True)


def _merge_readings(numbers: list[SentenceValue], compounds: list[SentenceValue]) -> Iterator[SentenceValue]:
    """Yield each compound with its parts as further forms, and the numbers that are in no compound."""
    number_by_start = {number.start: number for number in numbers}
    merged: set[SentenceValue] = set()
    for compound in compounds:
        parts = [
            number_by_start[start]
            for start in range(compound.start, compound.end)
            if start in number_by_start
        ]
        merged.update(parts)
        yield compound._replace(forms=(*compound.forms, *(form for part in parts for form in part.forms)))
    yield from (number for number in numbers if number not in merged)
