"""Cross-entropy over the tokens that the grammar allows, with label smoothing."""

from typing import Any

import torch
from torch import Tensor

from hcl_amr_dist.model.network import convert_mask_to_float
from hcl_amr_dist.model.output_head import compute_log_probabilities


def compute_cross_entropy(logits: Tensor, grammar_mask: Tensor, columns: Tensor, smoothing: float) -> Tensor:
    """Return each row's loss for its target column. `smoothing` changes the gradient, but not the loss."""
    losses: Tensor = _CrossEntropy.apply(logits, grammar_mask, columns[:, None], smoothing)
    return losses


class _CrossEntropy(torch.autograd.Function):
    """This backward pass allocates fewer tensors of the logits' size than autograd's would."""

    @staticmethod
    def forward(
        context: Any, logits: Tensor, grammar_mask: Tensor, columns: Tensor, smoothing: float
    ) -> Tensor:
        log_probabilities = compute_log_probabilities(logits, grammar_mask)
        context.save_for_backward(log_probabilities, grammar_mask, columns)
        context.smoothing = smoothing
        return -log_probabilities.gather(1, columns)[:, 0]

    @staticmethod
    def backward(context: Any, loss_gradients: Tensor) -> tuple[Tensor, None, None, None]:
        """Return the gradient: the predicted distribution minus the smoothed target distribution."""
        log_probabilities, grammar_mask, columns = context.saved_tensors
        gradients = log_probabilities.softmax(dim=1)
        if context.smoothing:
            is_allowed = convert_mask_to_float(grammar_mask)
            gradients.addcmul_(is_allowed, -context.smoothing / is_allowed.sum(dim=1, keepdim=True))
        gradients.scatter_add_(1, columns, gradients.new_full(columns.shape, context.smoothing - 1))
        return gradients.mul_(loss_gradients[:, None]), None, None, None
