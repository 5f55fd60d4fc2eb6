"""One rank's DeepSpeed engine, with state that does not depend on the ZeRO stage or the world size."""

from collections.abc import Sequence

import deepspeed
import torch
from deepspeed.utils import (
    safe_get_full_fp32_param,
    safe_get_full_optimizer_state,
    safe_set_full_optimizer_state,
)
from torch import Tensor

from hcl_amr_dist.config.schema import TrainingConfig
from hcl_amr_dist.data.curriculum import Update
from hcl_amr_dist.training.collation import Batch
from hcl_amr_dist.training.loss import JointLoss
from hcl_amr_dist.training.optimizer import build_optimizer, set_hyperparameters, uses_fused_clipping

# No compiled operator is used. Probing them takes seconds, and building the CPU one for shared-memory
# communication takes a minute and a compiler.
deepspeed.ops.__compatible_ops__ = {}


class DeepSpeedEngine:
    """Implements `training.engine.Engine`. Parameters and optimizer state are always float32."""

    def __init__(self, module: JointLoss, config: TrainingConfig, idle_batch: Batch) -> None:
        self._config = config
        self._idle_batch = idle_batch
        self._world_size = torch.distributed.get_world_size()
        self._parameters = dict(module.named_parameters())
        self._loss_weights = torch.tensor([1.0, module.config.future_weight], device=module.target_ids.device)
        self._is_sharded = config.zero_stage > 0
        self._optimizer = build_optimizer(module, config)
        self._needs_relinking = config.zero_stage in (1, 2) and len(self._optimizer.param_groups) > 1
        deepspeed_config = {
            "train_micro_batch_size_per_gpu": 1,
            "gradient_clipping": 0.0 if uses_fused_clipping(config) else config.clip,
            "zero_optimization": {"stage": config.zero_stage, "reduce_bucket_size": 50_000_000},
            "timers": {"throughput": {"enabled": False}},  # This timer synchronizes the device.
        }
        self._engine, *_ = deepspeed.initialize(None, module, self._optimizer, config=deepspeed_config)
        self._engine.enable_backward_allreduce = self._world_size > 1 or self._is_sharded
        self._engine.train()

    def run_train_step(
        self, microbatches: Sequence[Batch | None], update: Update, learning_rate: float
    ) -> Tensor:
        set_hyperparameters(self._optimizer, self._config, update.number, learning_rate)
        return self._accumulate_and_step(microbatches, update.target_token_count)

    def gather_state(self, moment_name: str | None = None, keep: bool = True) -> dict[str, Tensor]:
        tensors = {}
        for name, parameter in self._parameters.items():
            if not self._is_sharded:
                tensor = self._optimizer.state[parameter][moment_name] if moment_name else parameter
            elif moment_name:
                tensor = safe_get_full_optimizer_state(parameter, moment_name)
            else:
                tensor = safe_get_full_fp32_param(parameter)
            if keep:
                tensors[name] = tensor.detach().cpu()
        return tensors

    def restore_optimizer(self, completed_updates: int, moments: dict[str, dict[str, Tensor]]) -> None:
        # The optimizer allocates its state in its first step, which at learning rate 0 changes no parameter.
        set_hyperparameters(self._optimizer, self._config, 1, 0.0)
        self._accumulate_and_step([None], 1)
        for state in self._optimizer.state.values():
            state["step"].fill_(completed_updates)
        for moment_name, tensors in moments.items():
            for name, parameter in self._parameters.items():
                if self._is_sharded:
                    safe_set_full_optimizer_state(parameter, tensors[name].to(parameter.device), moment_name)
                else:
                    self._optimizer.state[parameter][moment_name].copy_(tensors[name])

    def _accumulate_and_step(self, microbatches: Sequence[Batch | None], target_token_count: int) -> Tensor:
        totals = torch.zeros_like(self._loss_weights)
        for number, batch in enumerate(microbatches, 1):
            self._engine.set_gradient_accumulation_boundary(number == len(microbatches))
            losses = self._engine(batch or self._idle_batch) * (1 / target_token_count if batch else 0.0)
            # DeepSpeed averages the gradients over the ranks.
            self._engine.backward(losses @ self._loss_weights * self._world_size)
            totals += losses.detach()
        self._engine.step()
        if self._needs_relinking:  # DeepSpeed linked parameters to their state when only group 0 had any.
            self._engine.optimizer._relink_hp_params_optimizer_state()
            self._needs_relinking = False
        return totals
