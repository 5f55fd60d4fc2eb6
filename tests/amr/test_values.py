"""The numbers, dates and times of a sentence."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hcl_amr_dist.amr.values import find_values


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("It costs $1,249.99.", ["1249.99"]),
        ("They raised $2.5 million, then €3bn.", ["2500000", "3000000000"]),
        ("Between 2 and 3 million came.", ["2000000", "3000000"]),
        ("Up 7.5% from .25", ["7.5", "0.25"]),
        ("It was -4 degrees on days 3-5.", ["-4", "3", "5"]),
        ("Twenty-one men and two hundred and five women", ["21", "205"]),
        ("two million, three hundred thousand", ["2300000"]),
        ("half a million, or two dozen", ["0.5", "500000", "24", "12"]),
        ("the 3rd and the forty-second", ["3", "42"]),
        ("Come at 3 pm or at 9:30 a.m.", ["15:00", "9:30"]),
        ("on 14 June 2021", ["14", "6", "2021"]),
        ("Add 3/4 cup, or 1,5 litres.", ["3/4", "1.5"]),
        ("on 27.02.2019", ["27", "2", "2019"]),
        ("The boy wants to go.", []),
    ],
)
def test_values_get_their_amr_spelling(sentence, expected):
    assert [value.forms[0] for value in find_values(sentence)] == expected


@given(st.decimals(0, 10**12, places=2))
def test_thousands_separators_do_not_change_a_number(number):
    assert find_values(f"Pay {number:,} now.")[0].forms[0] == find_values(f"Pay {number} now.")[0].forms[0]


@given(
    st.lists(
        st.sampled_from([*"0139,.:/- $'", "one", "million", "pm", "half a ", "and", "٣", "²", "\u017f"])
    ).map("".join)
)
def test_any_text_gives_spans_inside_it(text):
    assert all(0 <= value.start < value.end <= len(text) and value.forms for value in find_values(text))
