import unicodedata

import pytest

from hcl_amr_dist.amr.coverage import count_uncovered_words
from tests.tiny import parse_graph


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_coverage_is_independent_of_unicode_normalization(form):
    sentence = unicodedata.normalize(form, "Tomás saw the résumé.")
    assert count_uncovered_words(parse_graph('(s / see-01 :ARG0 (n / name :op1 "Tomás"))'), sentence) == 1
