"""Sweep configs, search and ranking, without running a trial."""

import re
from pathlib import Path

import pytest

from hcl_amr_dist.config import load_config
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.sweep import load_sweep
from hcl_amr_dist.sweep.results import PointResult, Trial, build_results_table, find_candidate_trials
from hcl_amr_dist.sweep.schema import SweepConfig
from hcl_amr_dist.sweep.search import suggest_point


@pytest.fixture
def create_sweep(tmp_path):
    def load_sweep_section(section_yaml, *overrides):
        (tmp_path / "base.yaml").write_text("name: x\ndata: {train: a, dev: b}\nloss: {future: all}\n")
        (tmp_path / "sweep.yaml").write_text(f"extends: base.yaml\nsweep: {section_yaml}")
        return load_sweep(tmp_path / "sweep.yaml", overrides)

    return load_sweep_section


def run_search(sweep, objective=lambda config: 0.5):
    """Return the config of every point that the search suggests, in order."""
    observations = []
    while (point := suggest_point(sweep, observations)) is not None:
        observations.append((point, objective(sweep.build_config(point))))
    return [sweep.build_config(point) for point, _ in observations]


def build_point_result(number, *outcomes):
    """`outcomes` are (status, dev Smatch) pairs, one per seed."""
    trials = []
    for seed, (status, dev_smatch) in enumerate(outcomes):
        test_smatch = {"t": 1 - dev_smatch} if status == "finished" else {}
        trials.append(Trial(number, seed, status, [(2, dev_smatch)], dev_smatch, test_smatch))
    return PointResult(number, {}, {"variant": f"v{number}"}, trials)


def test_grid_combines_every_variant_with_every_value(create_sweep):
    sweep = create_sweep(
        "{variants: {plain: {model.fused_heads: 0}, full: }, space: {loss.future_weight: [9]}}",
        "sweep.space.loss.future_weight=[0,1e-1]",
        "sweep.variants.plain.model.fused_heads=1",
    )
    actual = [
        (config.model.fused_heads, config.loss.future_weight, config.loss.future)
        for config in run_search(sweep)
    ]
    assert actual == [(1, 0, "all"), (1, 0.1, "all"), (4, 0, "all"), (4, 0.1, "all")]


@pytest.mark.parametrize("search", ["random", "optuna"])
def test_search_is_deterministic_and_repeats_no_point(create_sweep, search):
    sweep = create_sweep(
        f"{{search: {search}, space: {{model.gat_heads: {{min: 1, max: 3}}, model.dropout: [0, .1]}}}}"
    )
    configs = run_search(sweep)
    assert len({config.model for config in configs}) == len(configs) == 6
    assert run_search(sweep) == configs


def test_optuna_converges_faster_than_random_search(create_sweep):
    def compute_distance(config):
        return abs(config.loss.future_weight - 0.2)

    def compute_late_regret(search):
        space = "{loss.future_weight: {min: 0, max: 1}}"
        sweep = create_sweep(f"{{search: {search}, samples: 40, space: {space}}}")
        configs = run_search(sweep, lambda config: -compute_distance(config))
        return sum(map(compute_distance, configs[20:]))

    assert compute_late_regret("optuna") < 0.7 * compute_late_regret("random")


@pytest.mark.parametrize(
    ("section_yaml", "overrides", "expected_message"),
    [
        ("{space: {future_weight: [1]}}", [], "did you mean `loss.future_weight`"),
        ("{sample: 3}", [], "did you mean `sweep.samples`"),
        ("{space: {model.dropout: [0, 2]}}", [], "at model.dropout=2: model.dropout"),
        ("{space: {model.dropout: {min: 0, max: 0.5}}}", [], "a grid needs a list"),
        ("{search: random, space: {model.dropout: {min: 0, max: 0.5, log: true}}}", [], "greater than 0"),
        ("{search: random, space: {model.gat_heads: {min: 0, max: 4}}}", [], "at model.gat_heads=0"),
        ("{space: {model.dropout: [0, .1]}}", ["model.dropout=0.3"], "is swept"),
        ("{space: {model.dropout: [0]}, variants: {a: {model.dropout: 0}}}", [], "in both"),
        ("{space: {name: [a, b]}}", [], "cannot differ"),
        ("{seeds: [1, 1]}", [], "contains a duplicate"),
        ("{search: grid}", [], "set at least one of `space`"),
        pytest.param(
            f"{{space: {{training.seed: {list(range(101))}, model.gat_heads: {list(range(1, 101))}}}}}",
            [],
            "limit",
            id="too-many-trials",
        ),
    ],
)
def test_load_sweep_rejects_invalid_config(create_sweep, section_yaml, overrides, expected_message):
    with pytest.raises(UserError, match=expected_message):
        create_sweep(section_yaml, *overrides)


def test_manual_lists_every_sweep_key():
    manual = (Path(__file__).parents[2] / "docs/sweeps.md").read_text()
    assert set(re.findall(r"^\| `sweep\.(\w+)` \|", manual, re.MULTILINE)) == set(SweepConfig.model_fields)


def test_load_config_rejects_sweep_section_unless_set_to_null(create_sweep):
    sweep = create_sweep("{seeds: [0, 1]}")
    with pytest.raises(UserError, match="hcl-amr tune"):
        load_config(sweep.origin)
    assert load_config(sweep.origin, ["sweep=null"]) == sweep.base_config


def test_load_sweep_rejects_circular_extends(create_sweep, tmp_path):
    sweep = create_sweep("{seeds: [0, 1]}")
    (tmp_path / "base.yaml").write_text("extends: sweep.yaml")
    with pytest.raises(UserError, match=r"`extends`.*(circ|cycl)"):
        load_sweep(sweep.origin)


def test_points_rank_by_mean_dev_smatch_and_only_the_possibly_best_are_candidates():
    point_results = [
        build_point_result(1, ("finished", 0.9), ("finished", 0.1)),
        build_point_result(2, ("finished", 0.59), ("finished", 0.61)),
        build_point_result(3, ("stopped", 0.7), ("stopped", 0.7)),
        build_point_result(4, ("finished", 0.8), ("failed", None)),
    ]
    header, rows = build_results_table(point_results)
    assert [row[0] for row in rows] == ["2", "1", "4", "3"]
    assert dict(zip(header, rows[0], strict=True)) == {
        "point": "2",
        "variant": "v2",
        "status": "2 finished",
        "dev": "60.0 ± 1.4",
        "test t": "40.0 ± 1.4",
    }
    assert [trial.name for trial in find_candidate_trials(point_results)] == ["2-seed1", "4-seed0"]


@pytest.mark.parametrize("search", ["grid", "random"])
def test_points_that_differ_only_in_a_setting_without_effect_are_one(create_sweep, search):
    sweep = create_sweep(
        f"{{search: {search}, space: {{model.fused_heads: [0, 2], model.gat_heads: [4, 8, 12]}}}}"
    )
    heads = sorted((config.model.fused_heads, config.model.gat_heads) for config in run_search(sweep))
    assert heads[0][0] == 0 and heads[1:] == [(2, 4), (2, 8), (2, 12)]
    point = {"model.fused_heads": 0, "model.gat_heads": 1}
    assert sweep.format_point(point) == "model.fused_heads=0"
    result = PointResult(
        1,
        point,
        sweep.get_effective_settings(point),
        [Trial(1, None, "finished", [], 0.5, lower_bounds=["dev"])],
    )
    assert build_results_table([result])[1] == [["1", "0", "", "finished", "≥ 50.0"]]
