from collections import Counter

import pytest
import torch
import transformers

from hcl_amr_dist.amr.linearization import linearize
from hcl_amr_dist.config.schema import ModelConfig
from hcl_amr_dist.model import quantization
from hcl_amr_dist.model.hardware import has_cpu_feature
from hcl_amr_dist.model.importers import extend_model
from hcl_amr_dist.model.network import Dropout
from hcl_amr_dist.model.quantization import Int8Linear, Int8Network
from tests.forward_pass import (
    build_loss_module,
    collate_examples,
    compute_states,
    compute_states_and_logits,
    select_examples,
)
from tests.tiny import build_tiny_model, parse_graph

requires_x86 = pytest.mark.skipif(not has_cpu_feature("avx2"), reason="int8 requires an x86 CPU")


@pytest.mark.parametrize("fused_heads", [0, 2])
@torch.no_grad()
def test_network_with_zero_fusion_equals_transformers_bart(tiny_bart, fused_heads):
    model = build_tiny_model(tiny_bart, fused_heads=fused_heads, nonzero_fusion=False)
    module = build_loss_module(model)
    examples = select_examples(model)
    network = module.network
    subword_count = model.vocabulary.subword_count
    expected = []
    bart = transformers.BartForConditionalGeneration.from_pretrained(tiny_bart).eval()
    bart.resize_token_embeddings(len(network.embedding), mean_resizing=False)
    bart.get_input_embeddings().weight[subword_count:] = network.embedding[subword_count:]
    for source, start_token_id, target in examples:
        decoder_inputs = torch.tensor([[start_token_id, *target[:-1]]])
        expected.append(bart(torch.tensor(source)[None].long(), decoder_input_ids=decoder_inputs).logits[0])
    states = compute_states(module, examples)
    structure_logits = torch.cat([compute_states_and_logits(module, example)[1] for example in examples])
    logits = [network.build_text_head(torch.float32)(states), structure_logits]
    torch.testing.assert_close(torch.cat(logits, dim=1), torch.cat(expected), atol=1e-4, rtol=1e-4)


def test_added_token_is_initialized_to_the_mean_of_its_subwords(tiny_bart):
    model = build_tiny_model(tiny_bart)
    vocabulary = model.vocabulary
    embedding = model.weights["embedding"]
    subword_ids = vocabulary.tokenizer.encode(f" {vocabulary.frames[0]}", add_special_tokens=False).ids
    torch.testing.assert_close(embedding[vocabulary.subword_count], embedding[subword_ids].mean(dim=0))


def test_gat_affects_the_states_and_is_causal(tiny_bart):
    def compute_prefix_states(model, length=None):
        [example] = select_examples(model, 1)
        return compute_states(build_loss_module(model), [example._replace(target=example.target[:length])])

    states = compute_prefix_states(build_tiny_model(tiny_bart))
    torch.testing.assert_close(
        compute_prefix_states(build_tiny_model(tiny_bart), 12), states[:12], atol=1e-4, rtol=1e-4
    )
    for other_model in (build_tiny_model(tiny_bart, fused_heads=0), build_tiny_model(tiny_bart, "all")):
        assert not torch.allclose(compute_prefix_states(other_model), states, atol=1e-2)


def test_gradients_reach_the_gat_from_the_second_update(tiny_bart):
    model = build_tiny_model(tiny_bart, nonzero_fusion=False)
    module = build_loss_module(model)
    optimizer = torch.optim.SGD(module.parameters(), 0.01)
    has_gradient = []
    for _ in range(2):
        optimizer.zero_grad()
        module(collate_examples(module, select_examples(model))).sum().backward()
        has_gradient.append(bool(module.network.gat.layers[0].qkv.weight.grad.any()))
        optimizer.step()
    assert has_gradient == [False, True]


def test_extending_a_trained_model_preserves_its_outputs(tiny_bart):
    model = build_tiny_model(tiny_bart)
    model.weights["embedding"].normal_(std=0.1)
    model.weights["structure_bias"].normal_()
    token_counts = Counter(linearize(parse_graph("(a / aardvark-00 :AAA (b / b))")))
    vocabulary = model.vocabulary.extend_with_corpus(token_counts, 1)
    extended_model = extend_model(model, vocabulary, ModelConfig(fused_heads=2, gat_heads=2), seed=5)
    assert len(extended_model.weights["embedding"]) == len(model.weights["embedding"]) + 3

    def compute_states_and_last_role_logits(model):
        states, logits = compute_states_and_logits(build_loss_module(model), select_examples(model)[0])
        return states, logits[:, -1]

    torch.testing.assert_close(*map(compute_states_and_last_role_logits, (extended_model, model)))


def test_dropout_has_its_rate_and_preserves_the_mean():
    torch.manual_seed(0)
    output = Dropout(0.25)(torch.ones(1000, 400))
    rates_within_sample = (output == 0).float().view(-1, 4).mean(dim=0)
    assert rates_within_sample.tolist() == pytest.approx([0.25] * 4, abs=0.01)
    assert output.mean().item() == pytest.approx(1, abs=0.01)


@requires_x86
def test_int8_linear_approximates_float32_with_independent_rows():
    torch.manual_seed(0)
    layer = torch.nn.Linear(96, 40).requires_grad_(False)
    states = torch.randn(9, 96) * torch.logspace(-2, 2, 9)[:, None]
    quantized = Int8Linear(layer.weight, layer.bias)
    errors = (quantized(states) - layer(states)).norm(dim=1) / (layer(states) - layer.bias).norm(dim=1)
    assert errors.max() < 0.02
    assert torch.equal(quantized(states), torch.cat([quantized(row[None]) for row in states]))


@requires_x86
def test_onednn_and_fbgemm_products_are_equal():
    generator = torch.Generator().manual_seed(0)
    weight = torch.randint(-63, 64, (40, 96), generator=generator, dtype=torch.int8)
    rows = torch.rand(9, 96, generator=generator) * 254 - 127
    scales = torch.rand(40, generator=generator)
    for build_product in (quantization._build_onednn_product, quantization._build_fbgemm_product):
        multiply = build_product(weight, scales, torch.zeros(40, dtype=torch.long))
        torch.testing.assert_close(multiply(rows.clone()), rows.round() @ weight.float().T * scales)


@requires_x86
@torch.no_grad()
def test_int8_network_approximates_the_float32_states(tiny_bart):
    model = build_tiny_model(tiny_bart)
    for name, weight in model.weights.items():
        if name.startswith("gat.layers") and name.endswith("bias"):
            weight.normal_(std=0.5, generator=torch.Generator().manual_seed(0))
    module = build_loss_module(model)
    examples = select_examples(model)
    expected = compute_states(module, examples)
    without_gat = compute_states(build_loss_module(build_tiny_model(tiny_bart, fused_heads=0)), examples)
    module.network = Int8Network.quantize_model(model).eval()
    assert (compute_states(module, examples) - expected).norm() < 0.2 * (without_gat - expected).norm()
