"""Inputs, outputs and run directories in an S3 bucket, on a loopback server."""

import boto3
import pytest
from moto.server import ThreadedMotoServer

from hcl_amr_dist.storage.paths import StoragePath
from hcl_amr_dist.training.run_directory import RunDirectory, TrainingState


@pytest.fixture
def bucket(monkeypatch):
    """The URI names the endpoint and the region, so that Arrow asks no other host for them."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = "{}:{}".format(*server.get_host_and_port())
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_EC2_METADATA_DISABLED"):
        monkeypatch.setenv(name, "true")
    boto3.client("s3", "us-east-1", endpoint_url=f"http://{endpoint}").create_bucket(Bucket="amr")
    yield StoragePath(f"s3://amr?region=us-east-1&scheme=http&endpoint_override={endpoint}")
    server.stop()


def test_parse_job_in_a_bucket_equals_a_local_one(bucket, model_directory, invoke_cli, tmp_path):
    outputs = []
    for root in (bucket, StoragePath(str(tmp_path))):
        (root / "input" / "text.txt").write_text("It rained.\n\nWe left.\n")
        invoke_cli("parse", model_directory, (root / "input").uri, "-o", (root / "graphs.jsonl.gz").uri)
        assert root.list_names() == ["graphs.jsonl.gz", "input"]
        with (root / "graphs.jsonl.gz").open() as file:
            outputs.append(file.read())
    assert outputs[0] == outputs[1]
    assert outputs[0].count(b"\n") == 3


def test_only_the_last_checkpoint_is_kept(bucket):
    run_directory = RunDirectory(bucket / "run").claim_ownership()
    for update in (1, 2):
        with run_directory.write_checkpoint(TrainingState(update), [(update, {"loss": 1.0})]) as directory:
            (directory / "weights").write_text(str(update))
    assert run_directory.load_latest_state() == TrainingState(2)
    assert (run_directory.path / "checkpoints").list_names() == ["000000002"]
    assert [update for update, _ in run_directory.load_history()] == [1, 2]
    with run_directory.get_checkpoint_path(2).open_directory_for_reading() as directory:
        assert (directory / "weights").read_text() == "2"
