import penman
import pytest
from penman import surface

from hcl_amr_dist.amr.alignment import align_graph
from tests.tiny import ENTRIES, parse_graph


def get_aligned_spans(text, sentence):
    spans = align_graph(parse_graph(text), sentence).alignments
    return {
        (alignment.variable, alignment.label): (sentence[alignment.start : alignment.end], alignment.start)
        for alignment in spans
    }


def test_repeated_word_aligns_to_the_node_with_the_nearest_neighbours():
    spans = get_aligned_spans(
        "(c / chase-01 :ARG1 (d / dog :mod (w / white)) :ARG0 (d2 / dog :mod (b / black)))",
        "The black dog was chasing a very small white dog.",
    )
    assert (spans["d2", "dog"], spans["d", "dog"], spans["c", "chase-01"]) == (
        ("dog", 10),
        ("dog", 45),
        ("chasing", 18),
    )


def test_names_dates_and_numbers_are_aligned():
    spans = get_aligned_spans(
        '(b / buy-01 :ARG0 (p / person :wiki "Zoë" :name (n / name :op1 "Zoë" :op2 "Lund-Ek"))'
        " :ARG1 (k / kite :quant 2) :time (d / date-entity :month 5 :day 21))",
        "Zoe\u0308 Lund-Ek bought two kites on May 21st.",
    )
    assert {label: text for (_, label), (text, _) in spans.items()} == {
        "buy-01": "bought",
        '"Zoë"': "Zoe\u0308",
        '"Lund-Ek"': "Lund-Ek",
        "name": "Zoe\u0308 Lund-Ek",
        "person": "Zoe\u0308 Lund-Ek",
        "kite": "kites",
        "2": "two",
        "5": "May",
        "21": "21st",
        "date-entity": "May 21st",
    }


@pytest.mark.parametrize("entry", ENTRIES[:8], ids=lambda entry: entry.id)
def test_penman_reads_the_markers_and_the_graph_is_unchanged(entry):
    aligned = align_graph(entry.graph, entry.sentence)
    assert parse_graph(aligned.penman) == entry.graph
    markers = surface.alignments(penman.decode(aligned.penman))
    assert sorted(marker.indices for marker in markers.values()) == sorted(
        alignment.tokens for alignment in aligned.alignments if alignment.tokens
    )
    assert markers
    assert "".join(aligned.tokens) == "".join(entry.sentence.split())
