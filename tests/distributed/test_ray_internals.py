"""The contracts of the private Ray API that `ray_internals` uses."""

import os
import socket
from types import SimpleNamespace

import pytest
import requests
import torch
from ray.train import RunConfig
from ray.train.v2.api.exceptions import ControllerError

from hcl_amr_dist.distributed import worker
from hcl_amr_dist.distributed.ray_internals import jobs, train


def test_startup_timeout_is_distinguished_from_other_controller_errors():
    assert train.is_startup_timeout(ControllerError(train.WorkerGroupStartupTimeoutError(2)))
    assert not train.is_startup_timeout(ControllerError(RuntimeError()))


def test_minimal_trainer_omits_exactly_two_callbacks(tmp_path):
    def collect_callback_types(trainer_type):
        trainer = trainer_type(lambda: None, run_config=RunConfig(storage_path=str(tmp_path)))
        return set(map(type, trainer._create_default_callbacks()))

    omitted_types = collect_callback_types(train.TorchTrainer) - collect_callback_types(
        train.MinimalTorchTrainer
    )
    assert omitted_types == {train.DatasetsCallback, train.PlacementGroupCleanerCallback}


def test_environment_hook_exports_the_rank_and_world_size(monkeypatch):
    getters = {"local_rank": 1, "local_world_size": 2, "node_rank": 3, "world_rank": 7, "world_size": 8}
    context = SimpleNamespace(**{f"get_{name}": lambda value=value: value for name, value in getters.items()})
    monkeypatch.setattr("ray.train.get_context", lambda: context)
    monkeypatch.setattr("ray.train.torch.get_device", lambda: "cpu")
    monkeypatch.setattr(os, "environ", {})
    train._set_torch_distributed_env_vars()
    assert [os.environ[name] for name in ("LOCAL_RANK", "RANK", "WORLD_SIZE")] == ["1", "7", "8"]


def test_job_client_passes_its_timeout_to_the_request(monkeypatch):
    monkeypatch.setattr(jobs, "_CONNECT_TIMEOUT_SECONDS", 0.2)
    client = object.__new__(
        jobs.TimeoutJobSubmissionClient
    )  # The constructor would cache a token in this process.
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        address = f"http://127.0.0.1:{unresponsive_server.getsockname()[1]}"
        vars(client).update(_address=address, _cookies=None, _headers={}, _verify=True)
        with pytest.raises(requests.ReadTimeout):
            client.get_json("/api/version")


@pytest.mark.parametrize(("gpu_id", "expected_index"), [(2, 4), (10, 2)])
def test_deepspeed_gets_the_cuda_index_and_not_the_local_rank(monkeypatch, gpu_id, expected_index):
    from ray.air._internal.device_manager import CUDATorchDeviceManager

    environment = {"CUDA_VISIBLE_DEVICES": ",".join(sorted(map(str, range(12)))), "LOCAL_RANK": str(gpu_id)}
    selected_devices = []
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr("ray.get_gpu_ids", lambda: [gpu_id])
    monkeypatch.setattr(torch.cuda, "set_device", selected_devices.append)
    worker.bind_device(CUDATorchDeviceManager().get_devices()[0])
    assert environment["LOCAL_RANK"] == str(expected_index)
    assert selected_devices == [torch.device("cuda", expected_index)]
