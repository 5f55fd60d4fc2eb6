import pytest
from hypothesis import given
from hypothesis import strategies as st

from hcl_amr_dist.amr.sentence_splitting import split_sentences
from hcl_amr_dist.batch.formats import InputFormat
from hcl_amr_dist.batch.inputs import InputFiles


def split_text(text):
    return [text[start:end] for start, end in split_sentences(text)]


@pytest.mark.parametrize(
    "sentences",
    [
        ["We met in Central Park.", "Omar sat.", "The sun rose."],
        ["Ms. Healey paid approx. 5 dollars to Acme Corp. on Jan. 3.", "See No. 5 in Fig. 2."],
        ["He said no.", "Then he left."],
        ["it broke!", "can you help?", "thanks"],
        ["I love it!😀", "He left."],
        ["Great service 👍🏽", "Delivery was fast."],
        ["I ❤️ New York.", "So does she."],
        ["🎉 Welcome to the team."],
        ["The mill opened in 1884.[2]", "Floods closed it twice.[3][4]", "It is a museum."],
        ["**The boy left.**", "The café is open!"],
        ['"Why?" I asked.', '"Stop!" Mrs. Lind whispered.', '"Who?"', "She asked again."],
        ["If a < b and c > d, stop."],
    ],
)
def test_joined_sentences_are_split(sentences):
    assert split_text(" ".join(sentences)) == sentences


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<b>The boy left.</b> The café is open!", ["The boy left.", "The café is open!"]),
        ("<p>It is broken.</p><p>Call me</p>Bye<br/>Ann", ["It is broken.", "Call me", "Bye", "Ann"]),
        ("<ul><li>one</li>\n<li>two</li></ul>", ["one", "two"]),
        (
            "Steps:\r\n1. open the app\r\n2) click\r\n   Pay\r\n• wait\r\nPlease help",
            ["Steps:", "open the app", "click\r\n   Pay", "wait", "Please help"],
        ),
        ("## Title\nThe text is\nwrapped.\r\n\r\nEnd", ["Title", "The text is\nwrapped.", "End"]),
        ("It was built in\n1884. It stands.", ["It was built in\n1884.", "It stands."]),
    ],
)
def test_layout_and_markup_end_sentences(text, expected):
    assert split_text(text) == expected


@pytest.mark.parametrize(
    ("name", "options", "expected_counts"),
    [
        ("text-and-formats/word-as-abbreviation/text.txt", {"split": True}, [2, 2, 2, 2, 1]),
        ("text-and-formats/split-inside-sentence/text.txt", {"split": True}, [1, 1, 1, 2]),
        ("text-and-formats/list-items/text.txt", {"format": InputFormat.PARAGRAPHS}, [4, 1]),
        ("silent-errors/tickets.csv", {"split": True, "column": "body"}, [2, 4, 1, 2, 2, 2, 4, 2, 2, 2]),
    ],
)
def test_each_input_has_its_sentences(cases_directory, name, options, expected_counts):
    paragraphs = [item.origin["paragraph"] for item in InputFiles([str(cases_directory / name)], **options)]
    assert list(map(paragraphs.count, dict.fromkeys(paragraphs))) == expected_counts


@given(
    st.lists(st.sampled_from([*'.!?"“”()*😀\u200d\n ', " Go", " go", " Dr.", " said", "[2]", "\r\n"])).map(
        "".join
    )
)
def test_spans_are_ordered_and_omit_no_word(text):
    spans = split_sentences(text)
    offsets = [offset for span in spans for offset in span]
    assert offsets == sorted(offsets) and all(start < end for start, end in spans)
    assert list(filter(str.isalnum, "".join(split_text(text)))) == list(filter(str.isalnum, text))
