import pytest

from hcl_amr_dist.config import load_config
from hcl_amr_dist.data.augmentation.informal import sample_informal_copies
from hcl_amr_dist.data.augmentation.variants import LabelledSentence
from hcl_amr_dist.training.inputs import prepare_training_inputs
from tests.tiny import parse_graph, write_config

GRAPH = """(p / pay-01
    :ARG0 (c / country :wiki "U.S." :name (n / name :op1 "{}"))
    :ARG2 (c2 / country :name (n2 / name :op1 "France"))
    :ARG3 (m / monetary-quantity :quant 1200.50))"""


def test_copies_keep_values_and_names_equal_to_the_text():
    example = LabelledSentence(
        "The U.S., he said, paid the French $1,200.50.", parse_graph(GRAPH.format("U.S."))
    )
    assert dict(sample_informal_copies([example] * 50, 1)) == {
        "the u.s., he said, paid the french $1,200.50.": parse_graph(GRAPH.format("u.s.")),
        "The U.S he said paid the French $1,200.50": parse_graph(GRAPH.format("U.S")),
        "the u.s he said paid the french $1,200.50": parse_graph(GRAPH.format("u.s")),
    }


@pytest.mark.parametrize("sentence", ["go home", "..."])
def test_unchanged_and_empty_copies_are_omitted(sentence):
    assert sample_informal_copies([LabelledSentence(sentence, parse_graph("(g / go-02)"))] * 20, 1) == []


def test_fraction_adds_copies_of_graphs_and_of_their_variants(tiny_bart, tmp_path):
    config_path = write_config(tmp_path, tiny_bart, 24, data={"variants": 3, "dev": "sample:dev"})
    counts = [
        len(
            prepare_training_inputs(load_config(config_path, [f"data.informal_fraction={fraction}"])).examples
        )
        for fraction in (0, 0.5, 1)
    ]
    assert 1.3 * counts[0] < counts[1] < 1.7 * counts[0]
    assert counts[2] == 2 * counts[0]
