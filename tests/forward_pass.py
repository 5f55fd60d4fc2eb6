"""Running a tiny model's teacher-forced forward pass."""

import torch

from hcl_amr_dist.config.schema import LossConfig
from hcl_amr_dist.model.attention import BlockDiagonalMask
from hcl_amr_dist.model.hardware import move_grammar, move_to_device
from hcl_amr_dist.model.network import Network
from hcl_amr_dist.model.output_head import OutputHead
from hcl_amr_dist.training.loss import JointLoss, build_output_rows, compute_decoder_states
from tests.tiny import build_tiny_examples


def select_examples(model, count=6):
    """Return whole graphs and sub-graphs of depth 1 and 2."""
    corpus = build_tiny_examples(model.vocabulary)
    return [corpus.get_example(model.vocabulary, row, row % 3) for row in range(count)]


def build_network(model):
    return Network.from_weights(model.architecture, model.weights).eval()


def build_loss_module(model, **loss_settings):
    target_ids = build_tiny_examples(model.vocabulary).collect_target_ids()
    grammar = model.vocabulary.grammar
    config = LossConfig(**loss_settings)
    module = JointLoss(build_network(model), grammar, config, target_ids, torch.float32)
    if module.future is not None:
        torch.nn.init.normal_(module.future, std=0.1, generator=torch.Generator().manual_seed(2))
    return module


def collate_examples(module, examples, mask_type=BlockDiagonalMask):
    return move_to_device(
        module.build_collator(mask_type).collate_examples(examples), module.target_ids.device
    )


def compute_states(module, examples):
    """Return the state that predicts each target token, without padding rows."""
    states = compute_decoder_states(module.network, collate_examples(module, examples).inputs)
    return states[: sum(len(example.target) for example in examples)]


def compute_states_and_logits(module, example):
    """Return the state that predicts each target token, and its structure logits."""
    batch = collate_examples(module, [example])
    states = compute_decoder_states(module.network, batch.inputs)
    head = OutputHead(module.network, move_grammar(module.grammar, states.device), torch.float32)
    logits, _ = head.compute_structure_logits(build_output_rows(states, batch))
    return states[: len(example.target)], logits[: len(example.target)]


def compute_losses_and_gradients(module, *batches):
    module.zero_grad()
    losses = sum(module(batch) for batch in batches)
    losses.sum().backward()
    gradients = {
        name: parameter.grad.to_dense().cpu().clone() for name, parameter in module.named_parameters()
    }
    return losses.detach().cpu(), gradients
