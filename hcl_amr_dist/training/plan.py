"""What a run would do and need, without training it."""

import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import torch

from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.data.curriculum import CurriculumSchedule
from hcl_amr_dist.model.attention import BlockDiagonalMask
from hcl_amr_dist.model.cuda_attention import VariableLengthMask
from hcl_amr_dist.model.hardware import move_to_device, select_device, supports_triton
from hcl_amr_dist.training.data_loading import STATE_BYTES_PER_PARAMETER, estimate_bytes_per_token
from hcl_amr_dist.training.inputs import TrainingInputs, prepare_training_inputs
from hcl_amr_dist.training.loss import JointLoss

_TIMED_TOKENS = {"cpu": 256, "cuda": 4096}  # target tokens
_TIMED_PARAMETER_COUNT = 10_000_000


@dataclass(frozen=True)
class TrainingPlan:
    """`stages` has each stage's episodes, updates, examples and tokens. Estimates are for one worker."""

    stages: dict[str, Counter[str]]
    parameter_count: int
    memory_bytes: int
    seconds: float
    device: str


def plan_training(config: Config) -> TrainingPlan:
    """Validate and tokenize the inputs, and time a micro-batch on this machine. `output` is not written."""
    with tempfile.TemporaryDirectory() as directory:
        inputs = prepare_training_inputs(config, state_directory=directory)
    config = inputs.config
    schedule = CurriculumSchedule(inputs.sizes, config.curriculum, config.training)
    stages: dict[str, Counter[str]] = {}
    for episode in schedule.episodes:
        counts = dict(
            zip(("updates", "examples", "tokens"), schedule.summarize_episode(episode), strict=True)
        )
        stages.setdefault(episode.stage, Counter()).update(episodes=1, **counts)
    totals = sum(stages.values(), Counter())
    device = select_device("cpu" if config.cluster.device == "cpu" else None)
    model = inputs.build_initial_model()
    module = inputs.build_module(model, device)
    parameter_count = sum(parameter.numel() for parameter in module.parameters())
    microbatch_tokens = config.training.pass_tokens or min(config.training.batch_tokens, totals["tokens"])
    seconds = totals["tokens"] * _measure_seconds_per_token(inputs, schedule, module, device)
    seconds += totals["updates"] * parameter_count * _measure_seconds_per_parameter(device)
    weight_bytes = sum(weight.nbytes for weight in model.weights.values())
    memory_bytes = weight_bytes + STATE_BYTES_PER_PARAMETER * parameter_count
    memory_bytes += microbatch_tokens * estimate_bytes_per_token(model.architecture)
    return TrainingPlan(stages, parameter_count, memory_bytes, seconds, device.type)


def _measure_seconds_per_token(
    inputs: TrainingInputs, schedule: CurriculumSchedule, module: JointLoss, device: torch.device
) -> float:
    examples = []
    token_count = 0
    for number in range(len(schedule), 0, -1):
        for row, depth in schedule.get_update(number)[1].tolist():
            if token_count < _TIMED_TOKENS[device.type]:
                examples.append(inputs.examples.get_example(inputs.vocabulary, row, depth))
                token_count += len(examples[-1].target)
        if token_count >= _TIMED_TOKENS[device.type]:
            break
    collator = module.build_collator(VariableLengthMask if supports_triton(device) else BlockDiagonalMask)
    batch = move_to_device(collator.collate_examples(examples), device)
    return _time_second_call(lambda: module(batch).sum().backward(), device) / token_count


def _measure_seconds_per_parameter(device: torch.device) -> float:
    parameter = torch.nn.Parameter(torch.zeros(_TIMED_PARAMETER_COUNT, device=device))
    parameter.grad = torch.ones_like(parameter)
    return _time_second_call(torch.optim.AdamW([parameter], fused=True).step, device) / _TIMED_PARAMETER_COUNT


def _time_second_call(function: Callable[[], object], device: torch.device) -> float:
    for _ in range(2):
        start_time = time.perf_counter()
        function()
        torch.get_device_module(device).synchronize()
    return time.perf_counter() - start_time
