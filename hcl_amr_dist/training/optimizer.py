"""The optimizer and its learning rate schedule. Both AdamW and RAdam run on the fused AdamW kernel."""

import math
from functools import partial
from typing import Any

import torch

from hcl_amr_dist.config.schema import TrainingConfig
from hcl_amr_dist.model.frozen_embeddings import ADDED_TOKEN_LEARNING_RATE_FACTOR
from hcl_amr_dist.training.loss import JointLoss

# PyTorch's defaults for both optimizers.
_EPSILON = 1e-8
_BETA2 = 0.999
_DOMINANT_EPSILON = 2.0**40  # Adding a gradient's magnitude leaves this unchanged in float32.


def build_optimizer(module: JointLoss, config: TrainingConfig) -> torch.optim.Optimizer:
    """Build the optimizer. Call `set_hyperparameters` before each of its steps."""
    groups = [{"params": list(module.parameters()), "factor": 1}]
    if config.freeze_subwords:
        embedding = module.network.embedding
        groups = [
            {"params": [other for other in module.parameters() if other is not embedding], "factor": 1},
            {"params": [embedding], "factor": ADDED_TOKEN_LEARNING_RATE_FACTOR},
        ]
    optimizer = torch.optim.AdamW(groups, fused=True)
    if uses_fused_clipping(config):
        optimizer.register_step_pre_hook(partial(_set_gradient_scale, config.clip))
    return optimizer


def uses_fused_clipping(config: TrainingConfig) -> bool:
    """Return whether the optimizer clips the gradients. With ZeRO they are sharded, so DeepSpeed does."""
    return config.clip > 0 and not config.zero_stage


def set_hyperparameters(
    optimizer: torch.optim.Optimizer, config: TrainingConfig, update: int, learning_rate: float
) -> None:
    step_scale, epsilon = _compute_radam_factors(update) if config.optimizer == "radam" else (1.0, _EPSILON)
    for group in optimizer.param_groups:
        group["lr"] = learning_rate * group["factor"] * step_scale
        group["eps"] = epsilon
        group["weight_decay"] = config.weight_decay / step_scale


def compute_learning_rate(config: TrainingConfig, update: int, total_updates: int) -> float:
    """Return the rate after a linear warm-up and then a constant or linearly decaying schedule.

    >>> config = TrainingConfig(learning_rate=3, warmup=0.5)
    >>> [compute_learning_rate(config, update, 4) for update in (1, 2, 3, 4)]
    [1.5, 3.0, 2.0, 1.0]
    """
    warmup_updates = max(1, round(config.warmup * total_updates))
    if update <= warmup_updates:
        return config.learning_rate * update / warmup_updates
    if config.decay == "constant":
        return config.learning_rate
    return config.learning_rate * (total_updates + 1 - update) / (total_updates + 1 - warmup_updates)


def _compute_radam_factors(update: int) -> tuple[float, float]:
    """Return the learning rate factor and the epsilon that make an AdamW step equal to RAdam's."""
    bias_correction = 1 - _BETA2**update
    rho_limit = 2 / (1 - _BETA2) - 1
    rho = rho_limit - 2 * update * _BETA2**update / bias_correction
    if rho <= 5:  # These steps are not adaptive: the factor cancels the denominator.
        return _DOMINANT_EPSILON, _DOMINANT_EPSILON
    rectification = math.sqrt((rho - 4) * (rho - 2) * rho_limit / ((rho_limit - 4) * (rho_limit - 2) * rho))
    return rectification, _EPSILON / math.sqrt(bias_correction)


def _set_gradient_scale(max_norm: float, optimizer: Any, *_: object) -> None:
    """Make fused AdamW divide the gradients as it reads them, which saves a pass over them."""
    gradients = [parameter.grad for group in optimizer.param_groups for parameter in group["params"]]
    if gradients[0].is_cpu:  # A dot product is faster than `norm` on a CPU.
        norm = torch.stack([gradient.view(-1) @ gradient.view(-1) for gradient in gradients]).sum().sqrt()
    else:
        norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
    optimizer.grad_scale = ((norm + 1e-6) / max_norm).clamp_min(1.0)
