"""Reordering preserves a graph's triples, and augmentation changes sentence and graph consistently."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from tokenizers import ByteLevelBPETokenizer

from hcl_amr_dist.amr.graph_warnings import find_warnings
from hcl_amr_dist.amr.lexicon import MONTHS
from hcl_amr_dist.amr.linearization import delinearize, format_tokens, linearize
from hcl_amr_dist.amr.ordering import sort_branches_by_word_position
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.data.augmentation.substitutes import SubstitutionCandidates, SubstitutionTable
from hcl_amr_dist.data.augmentation.values import replace_values
from hcl_amr_dist.data.augmentation.variants import LabelledSentence, augment_examples
from hcl_amr_dist.linearizations.pointers import PointerVocabulary
from hcl_amr_dist.scoring import score
from tests.tiny import parse_graph

SAMPLE = [LabelledSentence(entry.sentence, entry.graph) for entry in read_corpus("sample:train")]
SUBSTITUTES = SubstitutionTable(
    {word: SubstitutionCandidates(word, 1, [("pear", "pear")]) for word in ("apple", "name")},
    {},
    ["Qu", "Zo"],
    ["rk", "lo"],
)


def augment_one(sentence, penman, count=60):
    return [
        item
        for copy in augment_examples([LabelledSentence(sentence, parse_graph(penman))], count, SUBSTITUTES)
        for item in copy
    ]


def collect_constants(item):
    return {
        role: target
        for node in item.nodes.values()
        for role, target in node.branches
        if target not in item.nodes
    }


def test_branches_follow_the_sentence_and_a_pointer_still_refers_back():
    original = parse_graph(
        "(w / want-01 :polarity - :ARG0 (b / boy) :ARG1 (g / go-02) :time (e / eat-01 :ARG0 b))"
    )
    assert format_tokens(
        linearize(sort_branches_by_word_position(original, "While eating, the boy does not want to go."))
    ) == (
        "( <R0> want-01 :time ( <R1> eat-01 :ARG0 ( <R2> boy ) ) "
        ":ARG0 <R2> :polarity - :ARG1 ( <R3> go-02 ) )"
    )


def test_reordering_preserves_all_triples(cases_directory):
    edge_cases = [
        LabelledSentence(entry.sentence or "", entry.graph)
        for entry in read_corpus(cases_directory / "graphs.amr")
    ]
    pairs = [
        (item, delinearize(linearize(sort_branches_by_word_position(item, sentence))))
        for sentence, item in SAMPLE + edge_cases
    ]
    assert score(*zip(*pairs, strict=True), fine_grained=False).smatch.f1 == 1
    assert sum(linearize(before) != linearize(after) for before, after in pairs) > 40


def test_replaced_name_matches_the_sentence_and_the_wiki_link():
    template = '(s / sleep-01 :ARG0 (p / person :wiki {} :name (n / name :op1 "Ann" :op2 "Lee")))'
    for wiki, expected_wiki in (('"Ann_Lee"', '"{}_{}"'), ('"Ann_Lee_(poet)"', "-")):
        changed = [
            item
            for item in augment_one("Ann Lee sleeps.", template.format(wiki))
            if "Ann" not in item.sentence
        ]
        assert len(changed) > 10
        for sentence, item in changed:
            first, last, _ = sentence.split()
            expected = {":op1": f'"{first}"', ":op2": f'"{last}"', ":wiki": expected_wiki.format(first, last)}
            assert collect_constants(item) == expected


@pytest.mark.parametrize(
    ("sentence", "penman"),
    [
        ("French wine", '(w / wine :mod (c / country :name (n / name :op1 "France")))'),
        ("Ann saw Ann", '(s / see-01 :ARG0 (p / person :name (n / name :op1 "Ann")) :ARG1 p)'),
        ("the 8th day", "(d / day :ord (o / ordinal-entity :value 8))"),
        (
            "red and green apple",
            "(a / and :op1 (x / apple :mod (r / red)) :op2 (y / apple :mod (g / green)))",
        ),
        ("An apple, the apple fell", "(f / fall-01 :ARG1 (a / apple))"),
        ("its name is p", '(g / gene :wiki "P53_(gene)" :name (n / name :op1 "p"))'),
        (
            "March and April 2010",
            "(a / and :op1 (d / date-entity :month 3 :year 2010) :op2 (e / date-entity :month 4 :year 2010))",
        ),
        ("2 million cats", "(c / cat :quant 2000000)"),
    ],
)
def test_label_that_is_not_verbatim_in_the_sentence_is_unchanged(sentence, penman):
    assert augment_one(sentence, penman) == [LabelledSentence(sentence, parse_graph(penman))] * 60


def test_replaced_number_matches_the_sentence():
    augmented = augment_one(
        "I have 1,200 cats", "(h / have-03 :ARG0 (i / i) :ARG1 (c / cat :quant 1200))", 200
    )
    for sentence, item in augmented:
        digits, scale = re.fullmatch(r"I have (\S+) (\w+ )?cats", sentence).groups()
        value = float(digits.replace(",", "")) * {None: 1, "million ": 1e6, "billion ": 1e9}[scale]
        assert float(collect_constants(item)[":quant"]) == pytest.approx(value, rel=1e-12)
    assert len({sentence for sentence, _ in augmented}) > 50


def test_replaced_date_matches_the_sentence():
    augmented = augment_one("on May 5, 1998", "(d / date-entity :year 1998 :month 5 :day 5)")
    for sentence, item in augmented:
        for number, name in MONTHS.items():
            sentence = sentence.replace(name.title(), number)
        assert sorted(map(int, re.findall(r"\d+", sentence))) == sorted(
            map(int, collect_constants(item).values())
        )
    assert len({sentence for sentence, _ in augmented}) > 10


def test_dates_are_prepended_only_to_untimed_events_of_a_corpus_with_dates():
    timed = LabelledSentence(
        "We left in 1998.", parse_graph("(l / leave-11 :ARG0 (w / we) :time (d / date-entity :year 1998))")
    )
    plain = LabelledSentence("Cats saw dogs.", parse_graph("(s / see-01 :ARG0 (c / cat) :ARG1 (d / dog))"))
    augmented = [item for copy in augment_examples([timed, plain], 200, SUBSTITUTES) for item in copy]
    dated = [item for item in augmented if re.fullmatch(r"[IO]n [^;]*, cats saw dogs\.", item.sentence)]
    assert len(dated) > 10 and not any(", we left" in item.sentence for item in augmented)
    assert all(
        format_tokens(linearize(item.graph)).startswith("( <R0> see-01 :time ( <R1> date-entity")
        for item in dated
    )
    assert list(augment_examples([plain], 50, SUBSTITUTES)) == [[plain]] * 50


def test_joined_sentences_share_a_pronoun_and_nothing_else():
    pairs = [
        LabelledSentence("I saw cats.", parse_graph("(s / see-01 :ARG0 (i / i) :ARG1 (c / cat))")),
        LabelledSentence("Cats saw me.", parse_graph("(s / see-01 :ARG0 (c / cat) :ARG1 (i / i))")),
    ]
    joined = {
        item.sentence: item.graph for copy in augment_examples(pairs, 100, SUBSTITUTES) for item in copy
    }
    assert format_tokens(linearize(joined["I saw cats, and cats saw me."])) == (
        "( <R0> and :op1 ( <R1> see-01 :ARG0 ( <R2> i ) :ARG1 ( <R3> cat ) ) "
        ":op2 ( <R4> see-01 :ARG0 ( <R5> cat ) :ARG1 <R2> ) )"
    )


def test_joining_keeps_two_pronouns_a_constant_and_an_acronym_apart():
    pairs = [
        LabelledSentence("He ate figs.", parse_graph("(e / eat-01 :ARG0 (h / he) :ARG1 (a / fig))")),
        LabelledSentence("DJ he hit him.", parse_graph("(x / hit-01 :ARG0 (h / he) :ARG1 (h2 / he) :mod a)")),
    ]
    joined = {
        item.sentence: item.graph for copy in augment_examples(pairs, 100, SUBSTITUTES) for item in copy
    }
    assert format_tokens(linearize(joined["He ate figs; DJ he hit him."])).endswith(
        "hit-01 :ARG0 ( <R5> he ) :ARG1 ( <R6> he ) :mod a ) )"
    )


def test_word_is_replaced_by_a_neighbour_with_the_same_inflection():
    groups = [["walk", "walked", "walks", "hike", "hiked", "hikes", "hiking"], ["cat", "lynx"]]
    tokenizer = ByteLevelBPETokenizer()
    tokenizer.train_from_iterator([f" {word}" for group in groups for word in group] * 2, show_progress=False)
    vocabulary = PointerVocabulary(tokenizer.to_str())
    embedding = np.random.default_rng(0).normal(0, 0.01, (vocabulary.subword_count, 8))
    for axis, group in enumerate(groups):
        embedding[[tokenizer.token_to_id(f"Ġ{word}") for word in group], axis] = 1
    substitutes = SubstitutionTable.from_embedding(
        vocabulary, embedding, Counter(linearize(parse_graph("(w / walk-02)")) * 3)
    )
    assert substitutes.sample_word("walked", "walk-02", random.Random(0)) == ("hiked", "hike-01")
    assert substitutes.sample_word("walked", "stroll-01", random.Random(0)) is None


def test_variants_are_deterministic_and_round_trip():
    vocabulary = PointerVocabulary.build_byte_level()
    first, second = (list(augment_examples(SAMPLE, 2, SUBSTITUTES)) for _ in range(2))
    assert first == second and first[0] != first[1]
    for _, item in first[0]:
        assert vocabulary.decode(vocabulary.encode(linearize(item))) == linearize(item)


def test_replaced_values_match_the_sentence():
    rng = random.Random(0)
    examples = [LabelledSentence(entry.sentence, entry.graph) for entry in read_corpus("sample:values")]
    changed_count = 0
    for example in examples * 5:
        sentence, graph = replace_values(example, rng)
        assert find_warnings(graph, sentence) == [], sentence
        changed_count += sentence != example.sentence
    assert changed_count > len(examples)


def test_the_parts_of_a_name_keep_their_order():
    graph = parse_graph('(n / name :op1 "The" :op2 "Pillars" :op3 "of" :op4 "the" :op5 "Earth")')
    assert sort_branches_by_word_position(graph, "Read the book The Pillars of the Earth.") == graph
