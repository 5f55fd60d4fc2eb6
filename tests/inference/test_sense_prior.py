"""The preference for PropBank's senses."""

from dataclasses import replace

import pytest
import torch

from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.inference.sense_prior import build_sense_prior
from hcl_amr_dist.linearizations.pointers import PointerVocabulary
from tests.tiny import parse_graph

VOCABULARY = replace(PointerVocabulary.build_byte_level(), senses=("-01", "-02", "-77"), roles=(":ARG1",))


@pytest.mark.parametrize("defines_pointers", [True, False])
@pytest.mark.parametrize(
    ("lemma", "expected"), [("go", [0, 0, -5]), ("boil", [0, -5, -5]), ("gox", [-5, -5, -5])]
)
def test_only_unknown_senses_of_the_last_lemma_are_penalized(lemma, expected, defines_pointers):
    vocabulary = replace(VOCABULARY, frame_penalty=5.0, defines_pointers=defines_pointers)
    ids = vocabulary.encode(linearize(parse_graph(f"(w / want-01 :ARG1 (x / {lemma}-77 :ARG1 (c / cat)))")))
    prior = build_sense_prior(vocabulary, torch.device("cpu"))
    prefix_length = ids.index(vocabulary.layout.senses[2])
    assert prior.compute_bias(torch.tensor([ids]), torch.tensor([prefix_length])).tolist() == [expected]


def test_a_vocabulary_without_a_penalty_has_no_prior():
    assert build_sense_prior(VOCABULARY, torch.device("cpu")) is None
