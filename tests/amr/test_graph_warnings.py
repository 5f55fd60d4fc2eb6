"""The reasons to doubt a graph."""

import pytest

from hcl_amr_dist.amr.graph_warnings import find_warnings
from hcl_amr_dist.amr.notation import parse_graphs
from hcl_amr_dist.amr.reader import read_corpus


def format_entity(entity_type, *parts):
    branches = " ".join(f':op{index} "{part}"' for index, part in enumerate(parts, 1))
    return f"(e / {entity_type} :name (n / name {branches}))"


@pytest.mark.parametrize(
    ("sentence", "penman", "expected"),
    [
        ("$2.5 million", "(m / money :quant 2500000)", []),
        (
            "$2.5 million",
            "(m / money :quant 2.50000000)",
            ["omitted number: 2.5 million", "unsupported number: 2.50000000"],
        ),
        ("7.5%", "(p / percentage-entity :value 7)", ["omitted number: 7.5", "unsupported number: 7"]),
        ("$1,249.99", "(m / money :quant 1,249.99)", ["unsupported number: 1,249.99"]),
        ("at 3 pm", '(d / date-entity :time "15:00")', []),
        ("at 3 pm", '(d / date-entity :time "3:15")', ["omitted number: 3 pm", "unsupported number: 3:15"]),
        ("14 June", "(d / date-entity :month 6 :day 14)", []),
        ("14 June", "(d / date-entity :month 14)", ["impossible date: :month 14"]),
        (
            "29 Feb 2023",
            "(d / date-entity :year 2023 :month 2 :day 29)",
            ["impossible date: :year 2023 :month 2 :day 29"],
        ),
        ("a year", "(t / temporal-quantity :quant 1)", []),
        ("invoice INV-20931", format_entity("invoice", "INV-20931"), []),
        ("invoice INV-20931", format_entity("invoice", "INV-2093"), ["unsupported name: INV-2093"]),
        ("the Bay of Pigs", format_entity("bay", "Bay", "Pigs", "of"), ["unsupported name: Bay Pigs of"]),
        ("N/A", format_entity("country", "Nigeria"), ["unsupported name: Nigeria"]),
        ("a French one", format_entity("country", "France"), []),
        ("a Kenyan one", format_entity("country", "Kenya"), []),
        ("in the U.S.", format_entity("country", "United", "States"), []),
        ("ask Ngozi Okonkwo", format_entity("person", "Ngozi"), ["omitted name: Okonkwo"]),
        ("on TV in May", "(t / television)", []),
        ("He didn't go.", "(g / go-02)", ["omitted negation: didn't"]),
        ("He didn't go.", "(g / go-02 :polarity -)", []),
        ("Didn't he go?", "(g / go-02)", []),
        ("He sleeps.", "(s / sleep-77)", ["unknown frame: sleep-77"]),
        ("He sleeps.", "(h / he :ARG7-of (s / sleep-01))", ["unknown argument: sleep-01 :ARG7"]),
    ],
)
def test_warnings_name_the_doubtful_value(sentence, penman, expected):
    [(_, graph)] = parse_graphs(penman)
    assert sorted(find_warnings(graph, sentence)) == expected


def test_the_sample_graphs_rarely_have_warnings():
    entries = list(read_corpus("sample:train"))
    assert sum(bool(find_warnings(entry.graph, entry.sentence)) for entry in entries) < 0.03 * len(entries)
