from collections import Counter
from itertools import groupby

import numpy as np
import pytest

from hcl_amr_dist.amr.corpus import format_entry
from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.config.schema import CurriculumConfig, DataConfig, TrainingConfig
from hcl_amr_dist.data import prepare
from hcl_amr_dist.data.curriculum import CorpusSizes, CurriculumSchedule
from hcl_amr_dist.data.examples import WHOLE_GRAPH
from hcl_amr_dist.errors import InputFileError
from hcl_amr_dist.linearizations.pointers import PointerVocabulary
from tests.tiny import ENTRIES, build_tiny_examples

VOCABULARY = PointerVocabulary.build_byte_level().extend_with_corpus(
    Counter(token for entry in ENTRIES for token in linearize(entry.graph)), 1
)
EXAMPLES = build_tiny_examples(VOCABULARY)
DEPTHS = [entry.graph.depth for entry in ENTRIES]


def build_schedule(steps=(3, 2, 2), weights=None, **training):
    curriculum = CurriculumConfig(structure_steps=steps[0], instance_steps=steps[1], epochs=steps[2])
    weights = np.ones(len(EXAMPLES)) if weights is None else weights
    return CurriculumSchedule(
        CorpusSizes(EXAMPLES.sources.lengths, EXAMPLES.subgraph_lengths, weights),
        curriculum,
        TrainingConfig(**{"batch_tokens": 100} | training),
    )


def list_updates(schedule):
    return [schedule.get_update(number) for number in range(1, len(schedule) + 1)]


def group_by_episode(schedule):
    return {
        episode: list(group)
        for episode, group in groupby(list_updates(schedule), lambda pair: pair[0].episode)
    }


def list_selections(group):
    return [tuple(selection) for _, examples in group for selection in examples.tolist()]


def test_stages_go_from_shallow_to_deep():
    episodes = group_by_episode(build_schedule())
    assert list(episodes) == [
        *(("structure", depth) for depth in range(1, max(DEPTHS) + 1)),
        *(("instance", depth) for depth in sorted(set(DEPTHS))),
        ("final", 1),
        ("final", 2),
    ]
    for (stage, number), group in episodes.items():
        assert [update.ends_episode for update, _ in group] == [False] * (len(group) - 1) + [True]
        if stage == "structure":
            assert len(group) == 3
            assert all(1 <= depth <= min(number, DEPTHS[row]) for row, depth in list_selections(group))
        elif stage == "instance":
            assert len(group) == 2
            assert all(
                depth == WHOLE_GRAPH and DEPTHS[row] <= number for row, depth in list_selections(group)
            )
        else:
            assert sorted(list_selections(group)) == [(row, WHOLE_GRAPH) for row in range(len(ENTRIES))]
    assert sum(update.ends_stage for update, _ in list_updates(build_schedule())) == 3


@pytest.mark.parametrize(
    ("steps", "stage"), [((1, 0, 0), "structure"), ((0, 1, 0), "instance"), ((0, 0, 1), "final")]
)
def test_zero_skips_a_stage(steps, stage):
    assert {episode.stage for episode in group_by_episode(build_schedule(steps))} == {stage}


@pytest.mark.parametrize("budget", [1, 100, 5000])
def test_batches_contain_unpadded_tokens_up_to_the_budget(budget):
    for update, examples in list_updates(build_schedule(batch_tokens=budget)):
        tokens = sum(
            len(EXAMPLES.get_example(VOCABULARY, *selection).target) for selection in examples.tolist()
        )
        assert 0 < tokens == update.target_token_count
        assert tokens <= budget or len(examples) == 1


def test_an_update_joins_batches_and_ends_with_its_episode():
    single = group_by_episode(build_schedule())
    joined = group_by_episode(build_schedule(batches_per_update=2))
    for episode, group in single.items():
        assert [list_selections([pair]) for pair in joined[episode]] == [
            list_selections(group[start : start + 2]) for start in range(0, len(group), 2)
        ]


def test_update_depends_only_on_its_number_and_the_seed():
    schedule = build_schedule()
    in_reverse_order = [build_schedule().get_update(number) for number in range(len(schedule), 0, -1)]
    assert (
        list_selections(list_updates(schedule))
        == list_selections(reversed(in_reverse_order))
        != list_selections(list_updates(build_schedule(seed=1)))
    )


@pytest.mark.parametrize("world_size", [1, 2, 3, 64])
def test_every_world_size_gets_the_same_examples(world_size):
    schedule = build_schedule(batches_per_update=4)
    for update, examples in list_updates(schedule):
        rank_batches = schedule.shard_update(update.number, world_size)
        assert len({len(rank_batch.microbatches) for rank_batch in rank_batches}) == 1
        parts = [part for rank_batch in rank_batches for part in rank_batch.microbatches]
        assert sorted(np.concatenate(parts).tolist()) == sorted(examples.tolist())
        loads = [schedule.compute_costs(part).sum() for part in parts]
        assert max(loads) - min(loads) <= schedule.compute_costs(examples).max()


def test_sampling_is_uniform_over_the_pool_whatever_the_length():
    counts = Counter(
        list_selections(group_by_episode(build_schedule((4000, 0, 0), batch_tokens=60))["structure", 3])
    )
    assert len(counts) == sum(min(depth, 3) for depth in DEPTHS)
    mean = counts.total() / len(counts)
    assert all(abs(count - mean) < 4.5 * mean**0.5 for count in counts.values())


def test_weights_set_the_occurrences_per_epoch():
    half = len(ENTRIES) // 2
    epochs = group_by_episode(build_schedule((0, 0, 2), np.repeat([3, 0.5], half)))
    rows = [Counter(row for row, _ in list_selections(group)) for group in epochs.values()]
    for counts in rows:
        assert [counts[row] for row in range(half)] == [3] * half
        assert counts.total() == 3.5 * half
    assert rows[0] != rows[1]


def test_a_sub_graph_comes_with_its_prompt_and_start_token():
    example = EXAMPLES.get_example(VOCABULARY, 0, 2)
    assert (
        example.source.tolist()
        == VOCABULARY.encode_sentences([f"{ENTRIES[0].sentence} parse to 2 layers"])[0]
    )
    assert list(VOCABULARY.get_added_tokens())[example.start_token_id - VOCABULARY.subword_count] == "<2>"
    assert VOCABULARY.decode(example.target.tolist()) == linearize(ENTRIES[0].graph, 2)


def test_pass_tokens_changes_the_microbatches_but_not_the_examples():
    def list_microbatches(tokens):
        sizes = CorpusSizes(EXAMPLES.sources.lengths, EXAMPLES.subgraph_lengths, np.ones(len(EXAMPLES)))
        training = TrainingConfig(batch_tokens=200, batches_per_update=4, pass_tokens=tokens)
        schedule = CurriculumSchedule(sizes, CurriculumConfig(structure_steps=0, instance_steps=0), training)
        return [part.tolist() for part in schedule.shard_update(1, 1)[0].microbatches]

    large = list_microbatches(2000)
    default = list_microbatches(None)
    small = list_microbatches(100)
    assert 1 == len(large) < len(default) < len(small)
    assert sorted(large[0]) == sorted(selection for part in small for selection in part)


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.amr"
    path.write_text("".join(format_entry(entry.metadata, entry.graph) for entry in ENTRIES))
    return path


def tokenize_file(corpus, **settings):
    data = DataConfig(train=str(corpus), dev=str(corpus), branch_order="written", **settings)
    return prepare.CorpusTokenizer(prepare.CorpusSelection(str(corpus)), data, VOCABULARY).tokenize_corpus()


def test_long_graphs_and_missing_ones_are_counted_and_named(corpus):
    corpus.write_text(corpus.read_text() + "# ::id blank\n# ::status empty\n(a / amr-empty)\n")
    statistics = prepare.compute_corpus_statistics(prepare.CorpusSelection(str(corpus)))
    examples, messages = tokenize_file(corpus, max_tokens=60)
    report = "\n".join(statistics.messages + messages)
    kept = [row for row, entry in enumerate(ENTRIES) if f"({entry.id})" not in report]
    assert 0 < len(kept) < len(ENTRIES)
    assert f"Excluded {len(ENTRIES) - len(kept)} entries longer than 60" in report
    assert "Excluded 1 entry with no graph" in report and "(blank)" in report
    assert [examples.targets[row].tolist() for row in range(len(examples))] == [
        EXAMPLES.targets[row].tolist() for row in kept
    ]


def test_parallel_preparation_equals_serial(corpus, monkeypatch):
    serial = prepare.compute_corpus_statistics(prepare.CorpusSelection(str(corpus)))
    monkeypatch.setattr(prepare, "_CHUNK_SIZE", 5)
    assert prepare.compute_corpus_statistics(prepare.CorpusSelection(str(corpus))) == serial
    examples, _ = tokenize_file(corpus)
    for name in ("sources", "targets", "subgraph_lengths"):
        assert (getattr(examples, name).values == getattr(EXAMPLES, name).values).all()
        assert (getattr(examples, name).ends == getattr(EXAMPLES, name).ends).all()
    corpus.write_text(corpus.read_text() + "(a / b")
    with pytest.raises(InputFileError, match="never closed"):
        prepare.compute_corpus_statistics(prepare.CorpusSelection(str(corpus)))


@pytest.mark.parametrize("batches_per_update", [1, 2])
def test_max_updates_gives_a_prefix_of_the_schedule(batches_per_update):
    full_updates = list_updates(build_schedule(batches_per_update=batches_per_update))
    for max_updates in range(1, len(full_updates) + 2):
        schedule = build_schedule(batches_per_update=batches_per_update, max_updates=max_updates)
        updates = list_updates(schedule)
        assert list_selections(updates) == list_selections(full_updates[:max_updates])
        assert updates[-1][0].ends_stage
        assert np.sum(list(map(schedule.summarize_episode, schedule.episodes)), axis=0).tolist() == [
            len(updates),
            sum(update.sentence_count for update, _ in updates),
            sum(update.target_token_count for update, _ in updates),
        ]


def test_default_stage_lengths_follow_the_corpus_size():
    def count_updates_by_stage(copy_count, **training):
        schedule = build_schedule(("auto", "auto", 4), np.full(len(EXAMPLES), copy_count), **training)
        return Counter(update.episode.stage for update, _ in list_updates(schedule))

    small = count_updates_by_stage(20)
    large = count_updates_by_stage(60)
    for stage in ("structure", "instance"):
        assert large[stage] == pytest.approx(3 * small[stage], rel=0.2)
        assert 0 < count_updates_by_stage(60, max_updates=100)[stage] < 20
