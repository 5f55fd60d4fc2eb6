import re
from pathlib import Path

import pytest

from hcl_amr_dist.config.schema import Config, load_config
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.sweep import load_sweep

ROOT = Path(__file__).parents[2]
MINIMAL = "name: x\ndata: {train: a, dev: b}\n"


@pytest.fixture
def load_config_text(tmp_path):
    def load_config_text(text, *overrides):
        (tmp_path / "c.yaml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path / "c.yaml", overrides)

    return load_config_text


def test_overrides_exponents_and_variables(load_config_text, monkeypatch):
    monkeypatch.setenv("WHERE", "/corpora")
    config = load_config_text(
        MINIMAL + "training: {learning_rate: 3e-5}", "cluster.workers=2", "data.test.bio=${WHERE}/bio.txt"
    )
    assert (config.training.learning_rate, config.cluster.workers) == (3e-5, 2)
    assert config.data.test == {"bio": "/corpora/bio.txt"}


def test_scalars_are_not_reinterpreted_by_yaml(load_config_text):
    text = "name: 1.10\noutput: 2026_01\ndata: {train: a, dev: b, test: t}\nmodel:\ntraining: {seed: 010}"
    config = load_config_text(
        text, "data.train=*.amr", "data.dev=a #1.txt", "data.test.bio=b", "cluster.autoscaling=true"
    )
    assert (config.name, config.output, config.training.seed) == ("1.10", "2026_01", 10)
    assert (config.data.train, config.data.dev) == ({"*.amr": 1}, ["a #1.txt"])
    assert config.data.test == {"test": "t", "bio": "b"}
    assert config.cluster.autoscaling is True


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_config_saved_on_windows(load_config_text, encoding):
    assert load_config_text(MINIMAL.replace("\n", "\r\n").encode(encoding)) == load_config_text(MINIMAL)


def test_a_config_pasted_with_no_break_spaces(load_config_text):
    assert load_config_text(MINIMAL.replace(" ", "\xa0")) == load_config_text(MINIMAL)


@pytest.mark.parametrize(
    ("extra_text", "overrides", "message"),
    [
        ("training: {learnig_rate: 1}", [], "`training.learnig_rate`; did you mean `training.learning_rate`"),
        ("", ["epochs=3"], "did you mean `curriculum.epochs`"),
        ("", ["epochs"], "KEY=VALUE"),
        ("", ["model.history=past"], "model.history: .*'ancestor'"),
        ("", ["model.dropout=1.5"], "model.dropout"),
        ("", ["curriculum.epochs=yes"], "curriculum.epochs: .*integer"),
        ("", ["curriculum.instance_steps=-1"], "curriculum.instance_steps: expected an integer .* or auto"),
        ("", ["model={define_pointers: false, pointer_attention: false}"], "needs `pointer_attention`"),
        ("", ["data.dev=[]"], "data.dev: .*at least 1 item"),
        ("", ["training.learning_rate=.nan"], "training.learning_rate"),
        ("", ["name=../x"], "a name may contain"),
        ("output: s3://id:hunter2@bucket", [], r"credentials .*s3://\*\*\*@bucket"),
        ("", ["data.train=[{a: 2}]"], "data.train"),
        ("name: y", [], "line 3: .*`name` is set twice"),
        ("model:\n\tdropout: 0", [], "line 4: not valid YAML"),
        ("output: ${NOT_SET_ANYWHERE}", [], "NOT_SET_ANYWHERE, which is not set"),
        ("curriculum: {structure_steps: 0, instance_steps: 0, epochs: 0}", [], "nothing to train"),
    ],
)
def test_errors_name_the_key_or_line(load_config_text, extra_text, overrides, message):
    with pytest.raises(UserError, match=message):
        load_config_text(MINIMAL + extra_text, *overrides)


@pytest.mark.parametrize(
    "path", sorted([*ROOT.glob("jobs/*.yaml"), *ROOT.glob("jobs/builtin-en/*")]), ids=lambda path: path.name
)
def test_jobs_are_valid(path, monkeypatch):
    monkeypatch.setenv("AMR_CORPORA", "/corpora")
    config = load_sweep(path).base_config if path.name.startswith("sweep") else load_config(path)
    assert config.name == "-".join(path.relative_to(ROOT / "jobs").with_suffix("").parts)


def test_the_reference_lists_every_key():
    documented = set(re.findall(r"^\| `([a-z_.]+)` \|", (ROOT / "docs/config.md").read_text(), re.MULTILINE))
    assert documented == {*Config(name="x", data={"train": "a", "dev": "b"}).to_dotted_dict(), "data.test"}
