import numpy as np
import pytest
import torch

from hcl_amr_dist.amr.token_graph import compute_future_sets
from hcl_amr_dist.model.cuda_attention import VariableLengthMask
from hcl_amr_dist.model.frozen_embeddings import FrozenSubwordNetwork
from hcl_amr_dist.training.compilation import compile_regions
from tests.forward_pass import (
    build_loss_module,
    collate_examples,
    compute_losses_and_gradients,
    compute_states,
    compute_states_and_logits,
    select_examples,
)
from tests.tiny import build_tiny_model


@pytest.mark.parametrize("variant", ["adjacent", "all", "random"])
def test_packed_batch_equals_single_examples(tiny_bart, variant):
    model = build_tiny_model(tiny_bart, variant)
    module = build_loss_module(model, future=variant)
    examples = select_examples(model, 12)
    expected = compute_losses_and_gradients(
        module, *(collate_examples(module, [example]) for example in examples)
    )
    actual = compute_losses_and_gradients(module, collate_examples(module, examples))
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-3)


def test_future_loss_is_the_mean_over_each_set(tiny_bart):
    model = build_tiny_model(tiny_bart)
    module = build_loss_module(model)
    [example] = select_examples(model, 1)
    output_embedding = module.network.embedding[module.target_ids]
    scores = (compute_states(module, [example]) @ module.future.T @ output_embedding.T).log_softmax(1)
    annotations = module.grammar.annotate_sequences([example.target])[2][0, 1:]
    positions, token_ids = compute_future_sets("adjacent", example.target, annotations, 0)
    columns = np.array([module.target_ids.tolist().index(token_id) for token_id in token_ids])
    expected = -sum(
        scores[position, columns[positions == position]].mean() for position in set(positions.tolist())
    )
    torch.testing.assert_close(module(collate_examples(module, [example]))[1], expected)


def test_label_smoothing_has_torchs_gradient_and_leaves_the_reported_loss(tiny_bart):
    model = build_tiny_model(tiny_bart)
    module = build_loss_module(model, label_smoothing=0.2)
    [example] = select_examples(model, 1)
    network = module.network
    grammar = module.grammar
    batch = collate_examples(module, [example])
    smoothed_loss = module(batch)[0]
    assert torch.equal(smoothed_loss, build_loss_module(model, label_smoothing=0)(batch)[0])
    grammar_states, pointer_counts, _ = grammar.annotate_sequences([example.target])
    masks = grammar.compute_structure_mask(grammar_states[0], pointer_counts[0])
    columns = np.maximum(example.target - grammar.text_token_count, 0)
    all_logits = compute_states_and_logits(module, example)[1]
    expected_loss = sum(
        torch.nn.functional.cross_entropy(
            logits[mask], torch.tensor(mask[:column].sum()), label_smoothing=0.2
        )
        for logits, mask, column in zip(all_logits, masks, columns, strict=True)
    )
    torch.testing.assert_close(
        *(torch.autograd.grad(loss, network.structure_bias) for loss in (smoothed_loss, expected_loss))
    )


def test_freezing_subwords_changes_no_loss_and_no_other_gradient(tiny_bart):
    model = build_tiny_model(tiny_bart)
    module = build_loss_module(model)
    subword_count = model.vocabulary.subword_count
    batch = collate_examples(module, select_examples(model))
    expected = compute_losses_and_gradients(module, batch)
    expected[1]["network.embedding"] = expected[1]["network.embedding"][subword_count:]
    module.network = FrozenSubwordNetwork.from_weights(model.architecture, model.weights)
    module.network.freeze_subwords(model.weights["embedding"][:subword_count], torch.float32)
    torch.testing.assert_close(compute_losses_and_gradients(module, batch), expected, atol=1e-3, rtol=1e-3)


def test_cuda_backend_compiles_to_five_graphs_that_equal_the_cpu_backend(tiny_bart, kernel_device):
    model = build_tiny_model(tiny_bart)
    module = build_loss_module(model)
    examples = select_examples(model, 9)
    selections = [examples[:2], examples]
    expected = [
        compute_losses_and_gradients(module, collate_examples(module, selection)) for selection in selections
    ]
    graphs = []

    def record_graph(graph, example_inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, example_inputs)

    torch.compiler.reset()
    compile_regions(module.to(kernel_device), fullgraph=True, backend=record_graph)
    batches = [collate_examples(module, selection, VariableLengthMask) for selection in selections]
    assert len(batches[0].inputs.source_tokens) < len(batches[1].inputs.source_tokens)
    actual = [compute_losses_and_gradients(module, batch) for batch in batches]
    torch.testing.assert_close(actual, expected, atol=2e-3, rtol=1e-3)
    assert len(graphs) == 5


def test_accelerator_branches_equal_the_cpu_branches(tiny_bart, monkeypatch):
    """These branches pad the vocabulary, and use dense gradients and another masked softmax."""
    model = build_tiny_model(tiny_bart)
    module = build_loss_module(model)
    batch = collate_examples(module, select_examples(model))
    expected = compute_losses_and_gradients(module, batch)
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    torch.testing.assert_close(compute_losses_and_gradients(module, batch), expected, atol=2e-3, rtol=1e-3)
