import json
import shutil
from datetime import date
from itertools import islice

import penman
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import smatch

from hcl_amr_dist import Parser, UserError, score
from hcl_amr_dist.amr.reader import read_corpus
from hcl_amr_dist.batch import job
from hcl_amr_dist.batch.inputs import InputFiles, InputItem
from hcl_amr_dist.batch.outputs import StatusCounter, select_output_format
from hcl_amr_dist.batch.workers import LocalWorkerPool
from hcl_amr_dist.data.prepare import compute_corpus_statistics
from hcl_amr_dist.data.selection import CorpusSelection
from hcl_amr_dist.model.serialization import save_model
from hcl_amr_dist.parse_options import ParseOptions
from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.tracking.store import TrackingStore
from tests.runs import register_tiny_version
from tests.tiny import ENTRIES, build_tiny_model


class CountingWorkerPool:
    """An in-process worker pool that counts its sentences, and is interrupted after `max_chunks`."""

    precision = "auto"

    def __init__(self, max_chunks=None):
        self.max_chunks = max_chunks
        self.sentence_count = 0

    def start_workers(self):
        return 2, False

    def close(self):
        pass

    def run_tasks(self, directory, options, tasks):
        for result in islice(LocalWorkerPool().run_tasks(directory, options, tasks), self.max_chunks):
            self.sentence_count += len(json.loads(result[1]))
            yield result
        if self.max_chunks:
            raise KeyboardInterrupt


def run_parse_job(model, source, output, worker_pool=None, **options):
    inputs = InputFiles([str(source)])
    output_format = select_output_format(str(output), None)
    job.parse_files(
        str(model),
        inputs,
        str(output),
        output_format,
        ParseOptions(**options),
        worker_pool or LocalWorkerPool(),
    )
    return output


@pytest.fixture
def text_path(tmp_path):
    path = tmp_path / "in.txt"
    path.write_text("".join(f"{entry.sentence}\n" for entry in ENTRIES))
    return path


def interrupt_job(model, text_path, output):
    with pytest.raises(KeyboardInterrupt):
        first = CountingWorkerPool(3)
        run_parse_job(model, text_path, output, first)
    assert not output.exists()
    return first.sentence_count


def test_resuming_parses_only_missing_or_changed_chunks(model_directory, text_path, tmp_path, capsys):
    done = interrupt_job(model_directory, text_path, tmp_path / "out.amr.gz")
    second = CountingWorkerPool()
    run_parse_job(model_directory, text_path, tmp_path / "out.amr.gz", second)
    assert 0 < done == len(ENTRIES) - second.sentence_count
    assert (tmp_path / "out.amr.gz").read_bytes() == run_parse_job(
        model_directory, text_path, tmp_path / "whole.gz"
    ).read_bytes()
    assert not list(tmp_path.glob("*.partial"))

    interrupt_job(model_directory, text_path, tmp_path / "new.amr")
    text_path.write_text(text_path.read_text().replace(ENTRIES[0].sentence, "Another one."))
    actual = run_parse_job(model_directory, text_path, tmp_path / "new.amr", CountingWorkerPool()).read_text()
    assert actual == run_parse_job(model_directory, text_path, tmp_path / "whole.amr").read_text()
    assert "The input has changed" in capsys.readouterr().err


def test_truncated_chunk_is_parsed_again(model_directory, text_path, tmp_path):
    output = tmp_path / "out.amr"
    done = interrupt_job(model_directory, text_path, output)
    part = next(tmp_path.glob("out.amr.partial/parts/*"))
    part.write_bytes(part.read_bytes()[:20])
    second = CountingWorkerPool()
    run_parse_job(model_directory, text_path, output, second)
    assert len(ENTRIES) - done < second.sentence_count < len(ENTRIES)
    assert output.read_text() == run_parse_job(model_directory, text_path, tmp_path / "whole.amr").read_text()


def test_changed_model_restarts_the_job_and_a_reassigned_alias_does_not(
    model_directory, tiny_bart, text_path, tmp_path, monkeypatch, capsys
):
    directory = shutil.copytree(model_directory, tmp_path / "model")
    store = TrackingStore.from_output_directory(StoragePath(str(tmp_path)))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", store.uri)

    register_tiny_version(store, directory, "0.1")
    first = run_parse_job(directory, text_path, tmp_path / "first.amr").read_text()
    interrupt_job(directory, text_path, tmp_path / "by-directory.amr")
    interrupt_job("models:/tiny@champion", text_path, tmp_path / "by-alias.amr")
    other = build_tiny_model(tiny_bart, fused_heads=0)
    other.weights["structure_bias"][2] += 3
    save_model(other, directory)
    register_tiny_version(store, directory, "0.2")
    assert run_parse_job("models:/tiny@champion", text_path, tmp_path / "by-alias.amr").read_text() == first
    second = run_parse_job("models:/tiny@champion", text_path, tmp_path / "second.amr").read_text()
    assert run_parse_job(directory, text_path, tmp_path / "by-directory.amr").read_text() == second != first
    assert "The model has changed" in capsys.readouterr().err


def test_every_output_format_is_the_same_training_corpus(model_directory, cases_directory, tmp_path):
    outputs = [
        run_parse_job(
            model_directory, cases_directory / "sentences.txt", tmp_path / name, align=True, n_best=2
        )
        for name in ("out.amr", "out.jsonl.gz", "out.parquet")
    ]
    assert len({compute_corpus_statistics(CorpusSelection(str(output))).sha256 for output in outputs}) == 1
    assert {len(list(read_corpus(output))) for output in outputs} == {29}
    trees = list(penman.iterparse(outputs[0].read_text()))
    assert len(trees) == 29
    assert trees[0].metadata["tok"] == "The ferry leaves at dawn ."
    assert penman.decode(trees[0].metadata["graph-2"].partition(" ")[2]).triples


def test_the_smatch_package_reads_the_output(model_directory, text_path, tmp_path):
    with run_parse_job(model_directory, text_path, tmp_path / "out.amr", beam=1).open() as file:
        lines = list(iter(lambda: smatch.amr.AMR.get_amr_line(file), ""))
    assert len(lines) == len(ENTRIES)
    assert (
        score(lines, run_parse_job(model_directory, text_path, tmp_path / "out.jsonl", beam=1)).smatch.f1 == 1
    )


def test_passthrough_columns_keep_their_types(model_directory, tmp_path):
    table = pa.table(
        {
            "id": pa.array([7, 8], pa.int16()),
            "text": ["One.", None],
            "day": [date(2031, 4, 3), None],
            "status": ["new ::snt forged\n(f / forged)", "old"],
            "weight": pa.array([float("nan"), 0.5], pa.float32()),
        }
    )
    source = tmp_path / "in.parquet"
    pq.write_table(table, source)
    actual = pq.read_table(run_parse_job(model_directory, source, tmp_path / "out.parquet"))
    assert actual.select(["id", "day"]) == table.select(["id", "day"])
    assert actual["weight"].type == pa.float32()
    assert actual["status"].to_pylist() == ["ok", "empty"]
    assert actual["input_status"] == table["status"]

    first = json.loads(
        run_parse_job(model_directory, source, tmp_path / "out.jsonl").read_text().splitlines()[0]
    )
    assert (first["id"], first["day"], first["weight"]) == (7, "2031-04-03", None)
    entries = list(read_corpus(run_parse_job(model_directory, source, tmp_path / "out.amr")))
    assert [(entry.id, entry.sentence) for entry in entries] == [("7", "One."), ("8", None)]
    assert entries[0].graph == Parser.load(model_directory).parse("One.").amr

    mixed = tmp_path / "mixed.jsonl"
    mixed.write_text('{"text": "a", "x": 1}\n{"text": "b", "x": [2], "y": {}}\n')
    actual = pq.read_table(run_parse_job(model_directory, mixed, tmp_path / "out.parquet"))
    assert (actual["x"].to_pylist(), actual["y"].to_pylist()) == (["1", "[2]"], [None, "{}"])


def test_splitting_keeps_its_offsets_apart_from_columns_of_the_same_name(model_directory, tmp_path):
    source = tmp_path / "in.parquet"
    pq.write_table(pa.table({"text": ["It rained. We left."], "start": [1.5]}), source)
    inputs = InputFiles([str(source)], split=True)
    output = str(tmp_path / "out.parquet")
    job.parse_files(
        str(model_directory),
        inputs,
        output,
        select_output_format(output, None),
        ParseOptions(),
        LocalWorkerPool(),
    )
    actual = pq.read_table(output)
    assert (actual["start"].type, actual["start"].to_pylist()) == (pa.int64(), [0, 11])
    assert actual["input_start"].to_pylist() == [1.5, 1.5]


def test_input_is_never_overwritten_and_an_error_leaves_no_file(model_directory, text_path, tmp_path):
    link = tmp_path / "link.txt"
    link.symlink_to(text_path)
    with pytest.raises(UserError, match="would be overwritten"):
        run_parse_job(model_directory, text_path, link)
    with pytest.raises(UserError, match="nowhere` is not a model"):
        run_parse_job("./nowhere", text_path, tmp_path / "out.amr")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "link.txt"]
    (tmp_path / "out.partial").mkdir()
    mine = tmp_path / "out.partial/notes.txt"
    mine.write_text("mine")
    with pytest.raises(UserError, match="as the resume directory"):
        run_parse_job(model_directory, text_path, tmp_path / "out")
    assert mine.read_text() == "mine"


def test_chunks_stored_without_warnings_get_them(model_directory, text_path, tmp_path):
    output = tmp_path / "out.jsonl"
    interrupt_job(model_directory, text_path, output)
    removed = []
    for part in tmp_path.glob("out.jsonl.partial/parts/*"):
        predictions = json.loads(part.read_text())
        removed += [prediction.pop("warnings") for prediction in predictions]
        part.write_text(json.dumps(predictions))
    assert any(removed)
    run_parse_job(model_directory, text_path, output, CountingWorkerPool())
    assert (
        output.read_text() == run_parse_job(model_directory, text_path, tmp_path / "whole.jsonl").read_text()
    )


def test_the_summary_counts_warnings():
    counter = StatusCounter()
    warning_lists = [["omitted name: Ada", "omitted name: Bo"], [], ["unknown frame: go-77"]]
    pairs = [(InputItem("Go."), {"status": "ok", "warnings": warnings}) for warnings in warning_lists]
    assert [
        record["warnings"] for record in counter.build_records(pairs, ParseOptions(), False)
    ] == warning_lists
    assert str(counter) == "3 ok\nWarnings in 2 graphs: 2 omitted name, 1 unknown frame"
