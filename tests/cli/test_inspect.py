import json
import subprocess
import sys

from hcl_amr_dist.amr.reader import read_corpus


def test_json_has_statistics_and_depth_buckets(run_cli, cases_directory):
    report = json.loads(run_cli("inspect", cases_directory / "files/clean.amr", "--json").stdout)
    assert (report["graphs"], report["depths"], report["faults"]) == (3, {"2": 1, "3": 1, "4": 1}, [])
    assert [(row["structure_pool"], row["instance_pool"]) for row in report["buckets"]] == [
        (3, 0),
        (6, 1),
        (8, 2),
        (9, 3),
    ]
    assert report["lengths"]["concepts"] == {"mean": 3, "median": 3, "p95": 4, "max": 4}


def test_every_error_is_listed(run_cli, cases_directory):
    process = run_cli("inspect", cases_directory / "files/*.amr")
    assert process.returncode == 1
    assert "7 errors" in process.stderr
    for location in (
        "extra-paren.amr, line 13",
        "unclosed-quote.amr, line 11",
        "missing-snt.amr, line 7",
        "empty.amr: ",
    ):
        assert location in process.stderr


def test_shared_sentences_and_undefined_variables_are_noted(run_cli, cases_directory, tmp_path):
    (tmp_path / "dev.amr").write_text(
        "# ::snt Other.\n(o / other :mod x2)\n\n# ::tok Nessa wants to sail .\n(s / sail-01)"
    )
    process = run_cli("inspect", cases_directory / "files/clean.amr", tmp_path / "dev.amr")
    assert process.returncode == 0
    assert "share 1 sentence (lines 7 = 4)" in process.stdout
    assert "line 1: `x2` is defined nowhere" in process.stdout


def test_round_trip_preserves_the_entries(run_cli, cases_directory, tiny_bart, tmp_path):
    def read_contents(path):
        return [(entry.metadata, entry.graph) for entry in read_corpus(path)]

    for index, options in enumerate([[], ["--model", tiny_bart]]):
        process = run_cli(
            "inspect", cases_directory / "graphs.amr", "--round-trip", tmp_path / f"{index}.amr", *options
        )
        assert ("target ids" in process.stdout) == bool(options)
        assert read_contents(tmp_path / f"{index}.amr") == read_contents(cases_directory / "graphs.amr")


def test_help_and_inspect_import_nothing_heavy():
    code = "import sys, hcl_amr_dist.cli, hcl_amr_dist.data.inspection; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"torch", "ray", "mlflow", "transformers"} & set(modules)


def test_unknown_frames_and_arguments_are_noted(run_cli, tmp_path):
    (tmp_path / "dev.amr").write_text("# ::snt Sleep.\n(s / sleep-01 :ARG9 (z / zorble-01))")
    output = run_cli("inspect", tmp_path / "dev.amr").stdout
    assert "PropBank lacks 1 frame: zorble-01 (1)" in output
    assert "PropBank lacks 1 argument: sleep-01 :ARG9 (1)" in output
