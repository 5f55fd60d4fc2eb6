"""Data augmentation: replacing amounts, percentages, times and strings, in the spellings that people use."""

import random
import string
from collections import Counter
from decimal import Decimal

from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.amr.values import find_values, format_number
from hcl_amr_dist.data.augmentation.variants import LabelledSentence

_REPLACEMENT_PROBABILITY = 0.7
_UNITS = ("two", "three", "four", "five", "six", "seven", "eight", "nine")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_CHARACTER_CLASSES = (string.ascii_lowercase, string.ascii_uppercase, string.digits)


def replace_values(example: LabelledSentence, rng: random.Random) -> LabelledSentence:
    """Return `example` with random values for some that occur once in both its sentence and its graph."""
    nodes = example.graph.nodes
    constant_counts = Counter(target.strip('"') for node in nodes.values() for _, target in node.branches)
    for variable, (concept, branches) in nodes.items():
        for index, (role, target) in enumerate(branches):
            constant = target.strip('"')
            if target in nodes or constant_counts[constant] > 1 or rng.random() > _REPLACEMENT_PROBABILITY:
                continue
            if (concept, role) == ("string-entity", ":value"):
                replacement = _replace_string(example.sentence, constant, rng)
            else:
                replacement = _replace_number(example.sentence, concept, role, constant, rng)
            if replacement:
                sentence, new_constant = replacement
                new_branches = list(example.graph.nodes[variable].branches)
                new_branches[index] = (role, f'"{new_constant}"' if target[0] == '"' else new_constant)
                new_nodes = example.graph.nodes | {variable: Node(concept, new_branches)}
                example = LabelledSentence(sentence, Graph(example.graph.top, new_nodes))
    return example


def _replace_string(sentence: str, constant: str, rng: random.Random) -> tuple[str, str] | None:
    """Return the new sentence and constant. Only a code is replaced, by one of the same pattern."""
    if sentence.count(constant) != 1 or not any(map(str.isdigit, constant)) or "\\" in constant:
        return None
    code = "".join(
        rng.choice(next((kind for kind in _CHARACTER_CLASSES if character in kind), character))
        for character in constant
    )
    return sentence.replace(constant, code), code


def _replace_number(
    sentence: str, concept: str, role: str, constant: str, rng: random.Random
) -> tuple[str, str] | None:
    """Return the new sentence and constant, unless the replacement would change another value's reading."""
    values = find_values(sentence)
    matches = [value for value in values if value.forms[0] == constant]
    if len(matches) != 1 or constant in ("0", "1") or not matches[0].is_explicit:
        return None
    start, end, *_ = matches[0]
    if (concept, role) == ("date-entity", ":time"):
        text, new_constant = _sample_time(rng)
    elif (concept, role) == ("percentage-entity", ":value"):
        decimal_count = rng.randint(0, 2)
        new_constant = format_number(Decimal(rng.randint(1, 99 * 10**decimal_count)).scaleb(-decimal_count))
        text = new_constant
    elif role == ":quant":
        text, new_constant = _sample_amount(rng, sentence.endswith(("$", "€", "£"), 0, start))
    else:
        return None
    new_sentence = sentence[:start] + text + sentence[end:]
    expected = [new_constant if value in matches else value.forms[0] for value in values]
    readings = [value.forms[0] for value in find_values(new_sentence)]
    return (new_sentence, new_constant) if readings == expected else None


def _sample_time(rng: random.Random) -> tuple[str, str]:
    """Return a random time in a sentence's notation and in the graph's."""
    hour = rng.randrange(24)
    minute = rng.choice([0, 0, 15, 30, 45, rng.randrange(60)])
    constant = f"{hour}:{minute:02}"
    if rng.random() < 0.25:
        return f"{hour:02}:{minute:02}", constant
    suffix = rng.choice([" {}m", "{}m", " {}M"]).format("ap"[hour // 12])
    clock = str(hour % 12 or 12) + (f":{minute:02}" if minute or rng.random() < 0.2 else "")
    return clock + (suffix.upper() if suffix.endswith("M") else suffix), constant


def _sample_amount(rng: random.Random, follows_currency: bool) -> tuple[str, str]:
    """Return a random amount above 1 in a sentence's notation and in the graph's."""
    integer = rng.randint(2, 10 ** rng.randint(1, 7))
    format_sample = rng.random()
    if format_sample < 0.25:
        number = integer + Decimal(rng.randint(1, 99)).scaleb(-2)
        return f"{number:,}", format_number(number)
    if format_sample < 0.5:
        scales = {" thousand": 3, " million": 6, " billion": 9} | (
            {"k": 3, "m": 6, "bn": 9} if follows_currency else {}
        )
        suffix, exponent = rng.choice(list(scales.items()))
        mantissa = Decimal(rng.randint(101, 999)).scaleb(-rng.randint(0, 2))
        return format_number(mantissa) + suffix, format_number(mantissa.scaleb(exponent))
    if format_sample < 0.7 and not follows_currency:
        hundreds, tens, units = (rng.randint(2, 9) for _ in range(3))
        words = f"{_TENS[tens - 2]}-{_UNITS[units - 2]}"
        if rng.random() < 0.7:
            return words, f"{tens}{units}"
        return f"{_UNITS[hundreds - 2]} hundred and {words}", f"{hundreds}{tens}{units}"
    return rng.choice([f"{integer:,}", str(integer)]), str(integer)
