import copy

import pytest
import torch

from hcl_amr_dist.config.schema import TrainingConfig
from hcl_amr_dist.training.optimizer import build_optimizer, set_hyperparameters


@pytest.mark.parametrize(
    ("name", "reference_type"), [("adamw", torch.optim.AdamW), ("radam", torch.optim.RAdam)]
)
def test_fused_step_equals_clipping_and_torchs_optimizer(kernel_device, name, reference_type):
    torch.manual_seed(0)
    config = TrainingConfig(optimizer=name, weight_decay=0.1, clip=2.0)
    module = torch.nn.Linear(8, 4, device=kernel_device)
    reference = copy.deepcopy(module)
    optimizer = build_optimizer(module, config)
    options = {"decoupled_weight_decay": True} if name == "radam" else {}
    reference_optimizer = reference_type(reference.parameters(), 0.01, weight_decay=0.1, **options)
    for update in range(1, 21):  # RAdam becomes adaptive at update 6.
        for parameter, reference_parameter in zip(module.parameters(), reference.parameters(), strict=True):
            parameter.grad = torch.randn_like(parameter) * (1.0 if update % 2 else 0.1)
            parameter.grad[0] *= 1e-8  # Epsilon matters for these.
            reference_parameter.grad = parameter.grad.clone()
        set_hyperparameters(optimizer, config, update, 0.01)
        optimizer.step()
        torch.nn.utils.clip_grad_norm_(reference.parameters(), config.clip)
        reference_optimizer.step()
        torch.testing.assert_close(module.state_dict(), reference.state_dict(), atol=1e-6, rtol=0)
