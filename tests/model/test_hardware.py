import pytest
import torch

from hcl_amr_dist import UserError
from hcl_amr_dist.model import hardware
from hcl_amr_dist.model.hardware import select_compute_dtype


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": True}, torch.bfloat16),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": False}, torch.float32),
        ({"cpu_name": "AMD EPYC 9B45", "avx512_bf16": True}, torch.bfloat16),
        ({"cpu_name": "AMD EPYC 7B13", "avx512_bf16": False}, torch.float32),
    ],
)
def test_auto_precision_selects_bfloat16_only_where_it_is_faster(monkeypatch, capabilities, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities)
    assert select_compute_dtype("auto", torch.device("cpu")) == expected
    assert select_compute_dtype("bfloat16", torch.device("cpu")) == torch.bfloat16


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a usable GPU")
def test_unusable_gpu_is_reported_once(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(hardware, "_NVIDIA_DEVICE_PATH", tmp_path)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    hardware.is_gpu_usable.cache_clear()
    assert hardware.select_device("auto") == hardware.select_device("cpu")
    for name in ("gpu", "cuda:1"):
        with pytest.raises(UserError, match="torch finds no GPU"):
            hardware.select_device(name)
    assert capsys.readouterr().err.count("cannot use this machine's NVIDIA GPU") == 1
