"""No command overwrites an input, and a failed write leaves the previous output."""

import resource
import shutil
import stat

import pytest

from hcl_amr_dist import Parser, UserError


@pytest.fixture
def gold_path(cases_directory, tmp_path):
    return shutil.copy(cases_directory / "defaults/literals.amr", tmp_path / "gold.html")


def test_inputs_are_not_overwritten(invoke_cli, model_directory, gold_path, tmp_path):
    model_copy = shutil.copytree(model_directory, tmp_path / "model")
    content = gold_path.read_bytes()
    link = tmp_path / "link.amr"
    link.hardlink_to(gold_path)
    for arguments in (
        ["parse", model_copy, gold_path, "-o", model_copy / "model.safetensors", "--format", "penman"],
        ["parse", model_copy, gold_path, "-o", link],
        ["evaluate", model_copy, gold_path, "-o", link],
        ["score", gold_path, gold_path, "--report", gold_path],
        ["score", gold_path, gold_path, "--per-graph", link],
        ["draw", gold_path, "-o", gold_path],
        ["inspect", gold_path, "--round-trip", link],
    ):
        with pytest.raises(UserError, match="it is an input"):
            invoke_cli(*arguments)
    assert gold_path.read_bytes() == content and Parser.load(model_copy).parse("Go.").penman


def test_standard_input_is_an_input(run_cli, gold_path, tmp_path):
    with gold_path.open() as file:
        assert "it is an input" in run_cli("draw", "-o", gold_path, stdin=file).stderr
    process = run_cli("inspect", "-", "--round-trip", tmp_path / "out.amr", input=gold_path.read_text())
    assert process.returncode == 0 and (tmp_path / "out.amr").read_text().count("::snt") == 4


@pytest.mark.parametrize(
    ("name", "message"), [("out.csv", "format .csv"), ("out.json", "format .json"), ("out/", "a directory")]
)
def test_unsupported_output_name_is_rejected(invoke_cli, model_directory, gold_path, tmp_path, name, message):
    with pytest.raises(UserError, match=message):
        invoke_cli("parse", model_directory, gold_path, "-o", f"{tmp_path}/{name}")
    assert list(tmp_path.iterdir()) == [gold_path]


def test_replaced_output_keeps_its_mode(invoke_cli, model_directory, gold_path, tmp_path):
    output = tmp_path / "out.amr"
    output.touch(0o600)
    invoke_cli("parse", model_directory, gold_path, "-o", output)
    assert output.read_text() and stat.S_IMODE(output.stat().st_mode) == 0o600


def test_failed_write_keeps_the_previous_report(invoke_cli, gold_path, tmp_path):
    report = tmp_path / "report.html"
    invoke_cli("score", gold_path, gold_path, "--report", report)
    content = report.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(content) // 2, limits[1]))
    try:
        with pytest.raises(UserError, match=r"report\.html: cannot write it"):
            invoke_cli("score", gold_path, gold_path, "--report", report)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert report.read_bytes() == content
