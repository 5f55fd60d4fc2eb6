"""Device capabilities, and host-to-device transfer."""

import logging
import os
import shutil
import sysconfig
import warnings
from functools import cache, lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hcl_amr_dist.amr.grammar import Grammar
from hcl_amr_dist.errors import UserError

logger = logging.getLogger(__name__)

_NVIDIA_DEVICE_PATH = Path("/dev/nvidiactl")


def select_device(name: str | torch.device | None = None) -> torch.device:
    """Resolve `auto`, `gpu` or one of torch's device names, such as `cpu` and `cuda:1`."""
    if name is None or name == "auto":
        return torch.device("cuda" if is_gpu_usable() else "cpu")
    try:
        device = torch.device(str(name).replace("gpu", "cuda"))
    except RuntimeError:
        raise UserError(f"the device must be auto, cpu, gpu or cuda:N, not {name}") from None
    if device.type == "cuda" and not is_gpu_usable():
        raise UserError(f"the device is {name}, but torch finds no GPU")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"the device is {name}, but the last GPU is cuda:{torch.cuda.device_count() - 1}")
    return device


@cache
def is_gpu_usable() -> bool:
    """Log the cause, once, if the machine has an NVIDIA GPU that is neither usable nor hidden."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        is_available = torch.cuda.is_available()
    is_hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if not is_available and not is_hidden and _NVIDIA_DEVICE_PATH.exists():
        cause = f"torch {torch.__version__} needs a driver for CUDA {torch.version.cuda}"
        cause = cause if torch.version.cuda else f"torch {torch.__version__} is built without CUDA"
        logger.warning(
            "torch cannot use this machine's NVIDIA GPU: %s", caught[0].message if caught else cause
        )
    return is_available


def select_compute_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Return the dtype of `precision`. `auto` selects bfloat16 only where it is faster than float32."""
    if precision != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[precision]
    if device.type == "cuda":
        is_faster = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        # Without AMX, an Intel CPU's bfloat16 matrix product is about 1.5 times slower than float32.
        is_intel = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
        is_faster = has_cpu_feature("amx_bf16" if is_intel else "avx512_bf16")
    return torch.bfloat16 if is_faster else torch.float32


def has_cpu_feature(*features: str) -> bool:
    """Return whether the CPU has any of `features`."""
    return any(map(torch.cpu.get_capabilities().get, features))


@cache
def supports_triton(device: torch.device) -> bool:
    """Return whether Triton kernels run on `device`. Triton builds its launcher with a C compiler."""
    if device.type != "cuda" or find_spec("triton") is None:
        return False
    has_compiler = bool(os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))
    has_headers = Path(sysconfig.get_path("include"), "Python.h").exists()
    return has_compiler and has_headers and torch.cuda.get_device_capability(device) >= (8, 0)


def get_available_memory(device: torch.device) -> int:
    """Return the bytes that this process can still allocate on a CUDA device."""
    free_bytes, total_bytes = torch.cuda.mem_get_info(device)
    limit = total_bytes * torch.cuda.get_per_process_memory_fraction(device.index)
    usable_bytes = min(free_bytes + torch.cuda.memory_reserved(device), limit)
    return int(usable_bytes - torch.cuda.memory_allocated(device))


def move_to_device(value: Any, device: torch.device) -> Any:
    """Convert an array, or nested tuples of arrays, to tensors. A CUDA copy does not block the host."""
    if isinstance(value, np.ndarray):
        tensor = torch.from_numpy(value)
        return (tensor.pin_memory() if device.type == "cuda" else tensor).to(device, non_blocking=True)
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(move_to_device(item, device) for item in value)
    return value


@lru_cache(maxsize=4)
def move_grammar(grammar: Grammar, device: torch.device) -> Grammar:
    """Return `grammar` with its tables as tensors on `device`."""
    with torch.inference_mode(False):  # Training shares the cached result.
        return grammar.convert_tables(partial(torch.as_tensor, device=device))
