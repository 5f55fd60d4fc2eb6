from collections import Counter

import pytest

from hcl_amr_dist.amr.linearization import delinearize, format_tokens, linearize
from hcl_amr_dist.amr.reader import read_corpus
from tests.tiny import parse_graph

OPEN = "(o / open-01 :ARG1 (c / center) :time (d / date-entity :year 2009) :manner (f / formal))"
WANT = "(w / want-01 :ARG1 (g / go-02 :ARG0 b) :ARG0 (b / boy))"
DIE = "(d / die-01 :ARG1 (s / soldier :quant 9 :ARG1-of (i / include-91 :ARG2 (s2 / soldier :quant 20))))"


@pytest.mark.parametrize(
    ("text", "depth", "expected"),
    [
        (
            OPEN,
            None,
            "( <R0> open-01 :ARG1 ( <R1> center ) :time ( <R2> date-entity :year 2009 ) "
            ":manner ( <R3> formal ) )",
        ),
        (WANT, None, "( <R0> want-01 :ARG1 ( <R1> go-02 :ARG0 ( <R2> boy ) ) :ARG0 <R2> )"),
        (WANT, 2, "( <R0> want-01 :ARG1 ( <R1> go-02 ) :ARG0 ( <R2> boy ) )"),
        (DIE, 1, "( <R0> die-01 )"),
        (DIE, 2, "( <R0> die-01 :ARG1 ( <R1> soldier ) )"),
        (DIE, 3, "( <R0> die-01 :ARG1 ( <R1> soldier :quant 9 :ARG1-of ( <R2> include-91 ) ) )"),
    ],
)
def test_linearization_matches_the_worked_examples(text, depth, expected):
    assert format_tokens(linearize(parse_graph(text), depth)) == expected


def test_little_prince_depths(corpora_directory):
    depths = Counter(
        entry.graph.depth for entry in read_corpus(corpora_directory / "little-prince/train.txt")
    )
    assert depths == {1: 17, 2: 239, 3: 346, 4: 312, 5: 175, 6: 97, 7: 51, 8: 21, 9: 8, 10: 4, 11: 3, 13: 1}


def test_variable_name_never_equals_a_constant():
    restored = delinearize(linearize(parse_graph("(x / boy :mod b :ARG0 (y / ball))")))
    assert restored == parse_graph("(b2 / boy :mod b :ARG0 (b3 / ball))")


def test_duplicate_edges_are_removed():
    with_duplicates = parse_graph(
        "(b / bark-01 :ARG0 (d / dog :ARG0-of b :quant 2 :quant 2) :ARG0 d :ARG1 d)"
    )
    assert with_duplicates.remove_duplicate_edges() == parse_graph(
        "(b / bark-01 :ARG0 (d / dog :quant 2) :ARG1 d)"
    )
