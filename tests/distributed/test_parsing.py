"""`hcl-amr parse` on Ray Data."""

import json
import random
import runpy
import sys
from pathlib import Path

import pytest

from hcl_amr_dist import Parser
from hcl_amr_dist.storage.files import read_lines
from tests.faults import CliProcess, run_to_completion
from tests.tiny import ENTRIES


def test_parser_command_and_ray_data_agree(run_cli, model_directory, cases_directory, tmp_path):
    text_path = tmp_path / "in.txt"
    text_path.write_bytes((cases_directory / "sentences.txt").read_bytes() + b"caf\xe9\n")
    expected = [
        (result.status, result.penman)
        for result in Parser.load(model_directory).parse(read_lines(str(text_path)))
    ]
    assert (len(expected), expected[-1]) == (30, ("undecodable", None))
    for options in ([], ["--workers", 2]):
        with text_path.open("rb") as piped:
            process = run_cli(
                "parse", model_directory, "--format", "jsonl", "--on-error", "skip", *options, stdin=piped
            )
        records = [json.loads(line) for line in process.stdout.splitlines()]
        assert [(record["status"], record["penman"]) for record in records] == expected, process.stderr
        assert "3 empty" in process.stderr


def test_killing_an_actor_and_then_the_driver_changes_nothing(run_cli, model_directory, tmp_path):
    words = " ".join(entry.sentence for entry in ENTRIES).split()
    rng = random.Random(0)
    lines = [" ".join(rng.sample(words, 6)) for _ in range(4000)]
    text_path = tmp_path / "in.txt"
    text_path.write_text("\n".join(lines))
    arguments = ["parse", model_directory, text_path, "--beam", 2, "--workers", 2, "-o"]

    def count_stored_chunks():
        return len(list(tmp_path.glob("out.jsonl.partial/parts/[!.]*")))

    killed = CliProcess(text_path, *arguments, tmp_path / "out.jsonl")
    assert killed.wait_until(count_stored_chunks), killed.log_path.read_text()
    first_actors = killed.find_descendants("ray::MapWorker")
    for actor in first_actors:
        actor.kill()
    previous_count = count_stored_chunks()
    assert first_actors
    assert killed.wait_until(
        lambda: count_stored_chunks() > previous_count + 1, poll_interval_seconds=0.01
    ), killed.log_path.read_text()
    killed.process.kill()
    killed.wait_for_exit()
    assert not (tmp_path / "out.jsonl").exists()

    terminated = CliProcess(text_path, *arguments, tmp_path / "out.jsonl")
    terminated.wait_for_output("Parsing on")
    terminated.process.terminate()
    assert terminated.wait_for_exit() == 130 and "***" not in terminated.log_path.read_text()
    terminated.assert_processes_exited()

    assert "Resuming with" in run_to_completion(text_path, *arguments, tmp_path / "out.jsonl")
    run_cli(*arguments[:5], "-o", tmp_path / "whole.jsonl")
    actual, expected = (
        [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]
        for name in ("out.jsonl", "whole.jsonl")
    )
    assert [record["sentence"] for record in actual] == lines
    assert [record["penman"] for record in actual] == [record["penman"] for record in expected]
    assert max(abs(a["confidence"] - b["confidence"]) for a, b in zip(actual, expected, strict=True)) < 0.0011


@pytest.mark.usefixtures("cluster")
def test_ray_dataset_example_runs(model_directory, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["", str(model_directory)])
    runpy.run_path(Path(__file__).parents[2] / "examples/ray_dataset.py")
    expected = Parser.load(model_directory).parse("I called support.").penman
    assert f"T1\nI called support.\n{expected}" in capsys.readouterr().out
