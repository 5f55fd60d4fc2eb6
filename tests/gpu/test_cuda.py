"""Comparisons of a GPU's results with the CPU's. They are skipped without a GPU."""

import pytest
import torch

from hcl_amr_dist import Parser
from hcl_amr_dist.model.attention import BlockDiagonalMask
from hcl_amr_dist.model.cuda_attention import VariableLengthMask
from hcl_amr_dist.training.compilation import compile_regions
from tests.forward_pass import (
    build_loss_module,
    collate_examples,
    compute_losses_and_gradients,
    select_examples,
)
from tests.tiny import ENTRIES, build_tiny_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="requires a GPU")


@pytest.mark.parametrize(
    ("dtype", "mask_type", "is_compiled"),
    [
        (torch.float32, VariableLengthMask, False),
        (torch.bfloat16, VariableLengthMask, False),
        (torch.bfloat16, VariableLengthMask, True),
        (torch.bfloat16, BlockDiagonalMask, False),
    ],
)
def test_loss_and_gradient_equal_the_cpus(tiny_bart, dtype, mask_type, is_compiled):
    model = build_tiny_model(tiny_bart)
    tolerance = 1e-3 if dtype == torch.float32 else 5e-2
    module = build_loss_module(model)
    examples = select_examples(model, 24)
    expected_losses, expected_gradients = compute_losses_and_gradients(
        module, collate_examples(module, examples)
    )
    module.cuda().dtype = dtype
    if is_compiled:
        torch.compiler.reset()
        compile_regions(module, fullgraph=True)
    losses, gradients = compute_losses_and_gradients(module, collate_examples(module, examples, mask_type))
    torch.testing.assert_close(losses, expected_losses, rtol=tolerance, atol=0)
    actual, expected = (
        torch.nn.utils.parameters_to_vector(side.values()) for side in (gradients, expected_gradients)
    )
    assert (actual - expected).norm() < tolerance * expected.norm()


@pytest.mark.parametrize("history", ["adjacent", "ancestor"])
def test_parser_results_equal_the_cpus(tiny_bart, history):
    model = build_tiny_model(tiny_bart, history)
    sentences = [entry.sentence for entry in ENTRIES[:8]]
    model.weights["structure_bias"][:3] += torch.tensor([3.0, 3.0, 1.0])
    expected = Parser(model, "cpu", "float32").parse(sentences)
    results = Parser(model, "cuda", "float32").parse(sentences)
    assert results == expected
    assert [result.confidence for result in results] == pytest.approx(
        [result.confidence for result in expected], 1e-3
    )
    assert all(result.graph for result in Parser(model, "cuda", "bfloat16").parse(sentences))
