"""Data augmentation: lower-cased and unpunctuated copies of examples."""

import random
import re
from collections.abc import Callable, Sequence

from hcl_amr_dist.amr.graph import Graph, Node
from hcl_amr_dist.data.augmentation.variants import LabelledSentence

_DETACHED_CLITIC = re.compile(r" (n't|'(?:s|m|d|re|ve|ll))\b")
_LEADING_PUNCTUATION = '"“(['
_TRAILING_PUNCTUATION = '"”)].,;:!?…'


def remove_punctuation(text: str) -> str:
    """Return `text` without the punctuation around its words, and with its clitics attached.

    >>> remove_punctuation('" Do n\\'t pay $1,200.50 - - it \\'s .5% (or less) ! "')
    "Don't pay $1,200.50 it's .5% or less"
    """
    words = _DETACHED_CLITIC.sub(r"\1", text).split()
    stripped_words = (word.lstrip(_LEADING_PUNCTUATION).rstrip(_TRAILING_PUNCTUATION) for word in words)
    return " ".join(word for word in stripped_words if word.strip("-—"))


def _remove_case_and_punctuation(text: str) -> str:
    return remove_punctuation(text).lower()


_PROBABILITY_BY_TRANSFORM: dict[Callable[[str], str], float] = {
    str.lower: 0.25,
    remove_punctuation: 0.25,
    _remove_case_and_punctuation: 0.5,
}


def sample_informal_copies(examples: Sequence[LabelledSentence], fraction: float) -> list[LabelledSentence]:
    """Return a copy of about `fraction` of `examples`, without case, punctuation or both.

    A copy that equals its example is omitted. The result is a function of the arguments.
    """
    rng = random.Random("".join(word for example in examples for word in example.sentence.split()))
    sampled = [example for example in examples if rng.random() < fraction]
    transforms = rng.choices(
        list(_PROBABILITY_BY_TRANSFORM), list(_PROBABILITY_BY_TRANSFORM.values()), k=len(sampled)
    )
    copies = map(_transform_example, sampled, transforms, strict=True)
    return [
        copy
        for copy, example in zip(copies, sampled, strict=True)
        if copy.sentence and copy.sentence != example.sentence
    ]


def _transform_example(example: LabelledSentence, transform: Callable[[str], str]) -> LabelledSentence:
    """Apply `transform` to the sentence, and to each string that the graph copies from the sentence."""

    def transform_target(role: str, target: str) -> str:
        text = target[1:-1]
        is_copied = (
            target.startswith('"') and role != ":wiki" and "\\" not in text and text in example.sentence
        )
        return f'"{transform(text) or text}"' if is_copied else target

    nodes = {
        variable: Node(concept, [(role, transform_target(role, target)) for role, target in branches])
        for variable, (concept, branches) in example.graph.nodes.items()
    }
    return LabelledSentence(transform(example.sentence), Graph(example.graph.top, nodes))
