"""The Triton kernels against the CPU backend. Without a GPU, Triton interprets them."""

import numpy as np
import pytest
import torch

from hcl_amr_dist.model.attention import BlockDiagonalMask
from hcl_amr_dist.model.cuda_attention import VariableLengthMask, compute_paged_attention
from hcl_amr_dist.model.hardware import move_to_device
from tests.paged_attention import compute_reference_attention

QUERY_LENGTHS = np.array([1, 70, 5, 33, 30])
KEY_LENGTHS = np.array([40, 2, 1, 67, 9])


@pytest.fixture(params=[torch.float32, torch.bfloat16], ids=str)
def dtype(request, kernel_device):
    if request.param == torch.bfloat16 and kernel_device.type == "cpu":
        pytest.skip("Triton's interpreter has no bfloat16 arithmetic")
    return request.param


def assert_relative_error_is_small(actual, expected, dtype):
    tolerance = 1e-5 if dtype == torch.float32 else 1e-2
    assert (actual.cpu().float() - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("kind", ["bidirectional", "causal", "masked", "cross"])
def test_packed_kernels_equal_the_cpu_backend(kernel_device, dtype, kind):
    rng = np.random.default_rng(0)
    head_shape = (2, 24 if kind == "causal" else 64)
    torch.manual_seed(0)
    masks = [np.tril(rng.random((size, size)) < 0.3) | np.eye(size, dtype=bool) for size in QUERY_LENGTHS]
    key_lengths = KEY_LENGTHS if kind == "cross" else QUERY_LENGTHS
    arguments = (
        QUERY_LENGTHS,
        key_lengths,
        kind in ("causal", "masked"),
        masks if kind == "masked" else None,
    )
    inputs = [torch.randn(256, 3, *head_shape)]
    if kind == "cross":  # A layer's memory is a strided view.
        inputs = [torch.randn(256, *head_shape), torch.randn(128, 3, 2, *head_shape)]
    output_gradient = torch.randn(256, head_shape[0] * head_shape[1])

    def compute_output_and_gradients(mask_type, device, dtype):
        leaves = [tensor.to(device, dtype, copy=True).requires_grad_() for tensor in inputs]
        mask = move_to_device(mask_type.build(*arguments), device)
        output = mask.attend(leaves[0], leaves[1][:, 1] if kind == "cross" else None)
        return output, *torch.autograd.grad(output, leaves, output_gradient.to(device, dtype))

    expected = compute_output_and_gradients(BlockDiagonalMask, torch.device("cpu"), torch.float32)
    actual = compute_output_and_gradients(VariableLengthMask, kernel_device, dtype)
    for actual_tensor, expected_tensor in zip(actual, expected, strict=True):
        assert_relative_error_is_small(actual_tensor, expected_tensor, dtype)


@pytest.mark.parametrize("head_size", [24, 64])
def test_paged_kernel_equals_the_reference(kernel_device, dtype, head_size):
    torch.manual_seed(0)
    qkv = torch.randn(5, 3, 2, head_size).to(dtype)
    cache = torch.randn(50, 2, 2, head_size).to(dtype)
    slot_table = torch.randint(-10, 50, (5, 40), dtype=torch.int32).clamp_min(-1)
    lengths = torch.tensor([40, 0, 3, 16, 17])
    expected = compute_reference_attention(qkv[:, 0].float(), cache, slot_table, lengths)
    qkv, *other_inputs = (tensor.to(kernel_device) for tensor in (qkv, cache, slot_table, lengths))
    assert_relative_error_is_small(compute_paged_attention(qkv[:, 0], *other_inputs), expected, dtype)
