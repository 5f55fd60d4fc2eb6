"""This machine's peak matrix multiplication throughput."""

import time
from collections.abc import Callable

import torch

from hcl_amr_dist.model.quantization import Int8Linear

ROW_COUNT = 2048
INPUT_SIZE = 3072
OUTPUT_SIZE = 3072


def measure_peak_throughput(dtype: torch.dtype) -> float:
    """Return operations per second on all threads, for one large product."""
    weight = torch.randn(OUTPUT_SIZE, INPUT_SIZE)
    states = torch.randn(ROW_COUNT, INPUT_SIZE)
    if dtype == torch.int8:
        layer = Int8Linear(weight)
        return _measure_throughput(lambda: layer.multiply(states))
    weight = weight.to(dtype)
    states = states.to(dtype)
    return _measure_throughput(lambda: torch.nn.functional.linear(states, weight))


def _measure_throughput(multiply: Callable[[], object]) -> float:
    seconds = []
    for _ in range(12):
        start_time = time.perf_counter()
        multiply()
        seconds.append(time.perf_counter() - start_time)
    return 2 * ROW_COUNT * INPUT_SIZE * OUTPUT_SIZE / min(seconds)
