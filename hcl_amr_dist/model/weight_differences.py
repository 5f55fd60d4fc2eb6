"""Lossy compression of fine-tuned weights, as their difference from the pretrained weights.

Each row of a matrix's difference is quantized uniformly with its own step, and the int8 levels are
Huffman-coded. A weight or row that the pretrained model lacks is its own difference. Vectors are exact.
"""

import zlib
from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from hcl_amr_dist.errors import UserError
from hcl_amr_dist.progress import StatusLine

_MAX_LEVEL = 127
# The base-2 logarithm of a typical row's step over its RMS. The bounds give about 7 and 2 bits per weight.
_FINEST_LOG_STEP = -5.0
_COARSEST_LOG_STEP = 0.0
_BISECTION_COUNT = 8
_STEPS_SUFFIX = ":steps"
_LEVELS_SUFFIX = ":levels"

type Weights = Mapping[str, Tensor]


def encode_differences(weights: Weights, base_weights: Weights, max_bytes: int) -> dict[str, Tensor]:
    """Return the most precise encoding of `weights` whose tensors have at most `max_bytes`.

    Raise `UserError` if that would leave fewer than about two bits for each changed weight.
    """
    vectors = {name: weight for name, weight in weights.items() if weight.ndim == 1}
    differences = {
        name: weight - _pad_base_matrix(base_weights.get(name), weight.shape)
        for name, weight in weights.items()
        if name not in vectors
    }
    row_rms = torch.cat([_compute_row_rms(difference) for difference in differences.values()])
    median_rms = float(row_rms[row_rms > 0].median())

    def encode_with_step(log_step: float) -> dict[str, Tensor]:
        encoded = dict(vectors)
        for name, difference in differences.items():
            steps = _choose_steps(difference, median_rms, 2**log_step)
            encoded[name + _STEPS_SUFFIX] = steps
            encoded[name + _LEVELS_SUFFIX] = _encode_levels(difference, steps)
        return encoded

    fitting_log_step = _COARSEST_LOG_STEP
    oversized_log_step = _FINEST_LOG_STEP
    best = encode_with_step(fitting_log_step)
    if _count_bytes(best) > max_bytes:
        raise UserError(
            f"the compressed weights need at least {_count_bytes(best) / 1e6:.1f} MB; raise --max-megabytes"
        )
    with StatusLine() as status:
        for attempt in range(1, _BISECTION_COUNT + 1):
            status.show(f"Choosing the quantization step: attempt {attempt} of {_BISECTION_COUNT}")
            log_step = (fitting_log_step + oversized_log_step) / 2
            encoded = encode_with_step(log_step)
            if _count_bytes(encoded) <= max_bytes:
                best = encoded
                fitting_log_step = log_step
            else:
                oversized_log_step = log_step
    return best


def decode_differences(
    encoded: Weights, base_weights: Weights, shapes: Mapping[str, list[int]]
) -> dict[str, Tensor]:
    """Return the float32 weights, of `shapes`, that `encode_differences` encoded against `base_weights`."""
    weights = {}
    for name, shape in shapes.items():
        if name in encoded:
            weights[name] = encoded[name]
            continue
        steps = encoded[name + _STEPS_SUFFIX]
        is_changed = steps > 0
        level_bytes = zlib.decompress(encoded[name + _LEVELS_SUFFIX].numpy().data)
        levels = torch.tensor(np.frombuffer(level_bytes, np.int8)).view(-1, shape[1])
        weights[name] = _pad_base_matrix(base_weights.get(name), torch.Size(shape))
        weights[name][is_changed] += levels * steps[is_changed, None]
    return weights


def _pad_base_matrix(base_matrix: Tensor | None, shape: torch.Size) -> Tensor:
    """Return a new matrix of `shape`, with `base_matrix` in its first rows and zeros in the others."""
    padded = torch.zeros(shape)
    if base_matrix is not None:
        padded[: len(base_matrix)] = base_matrix
    return padded


def _compute_row_rms(matrix: Tensor) -> Tensor:
    return matrix.square().mean(dim=1).sqrt()


def _choose_steps(difference: Tensor, median_rms: float, relative_step: float) -> Tensor:
    """Return each row's step, which is 0 for an unchanged row and never overflows a level.

    A step follows the geometric mean of its row's RMS and `median_rms`. One step for all rows would spend
    the bits on the added modules, and a step proportional to the RMS would leave those the largest error.
    """
    steps = relative_step * (_compute_row_rms(difference) * median_rms).sqrt()
    return torch.maximum(steps, difference.abs().amax(dim=1) / _MAX_LEVEL)


def _encode_levels(difference: Tensor, steps: Tensor) -> Tensor:
    """Return the changed rows' levels as a zlib stream. They are independent, so it has no matches."""
    is_changed = steps > 0
    levels = (difference[is_changed] / steps[is_changed, None]).round_().to(torch.int8)
    compressor = zlib.compressobj(memLevel=9, strategy=zlib.Z_HUFFMAN_ONLY)
    stream = compressor.compress(levels.numpy().tobytes()) + compressor.flush()
    return torch.frombuffer(bytearray(stream), dtype=torch.uint8)


def _count_bytes(tensors: Weights) -> int:
    return sum(tensor.nbytes for tensor in tensors.values())
