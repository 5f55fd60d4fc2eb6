"""One rank's training loop: optimizer steps, evaluation and checkpoints."""

import gc
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, distributed

from hcl_amr_dist.data.curriculum import STAGES, Update
from hcl_amr_dist.errors import UserError
from hcl_amr_dist.inference.evaluation import evaluate_model
from hcl_amr_dist.model.attention import BlockDiagonalMask
from hcl_amr_dist.model.cuda_attention import VariableLengthMask
from hcl_amr_dist.model.hardware import (
    get_available_memory,
    move_to_device,
    supports_triton,
)
from hcl_amr_dist.model.serialization import load_model, save_model
from hcl_amr_dist.training.compilation import compile_regions
from hcl_amr_dist.training.data_loading import (
    CollatedUpdate,
    CurriculumSource,
    UpdateLoader,
    estimate_microbatch_tokens,
)
from hcl_amr_dist.training.divergence import build_divergence_error, track_loss
from hcl_amr_dist.training.engine import MOMENT_NAMES, EngineFactory
from hcl_amr_dist.training.events import (
    DEV_BOUND_METRIC,
    CheckpointSaved,
    EventHandler,
    MetricsReported,
    StatusMessage,
    TrainingStarted,
)
from hcl_amr_dist.training.inputs import TrainingInputs
from hcl_amr_dist.training.loss import JointLoss
from hcl_amr_dist.training.optimizer import compute_learning_rate
from hcl_amr_dist.training.run_directory import MetricRecord, RunDirectory, TrainingState

_NETWORK_PREFIX = "network."
_MIN_UPDATES_TO_COMPILE = 2000
_LOCAL_POLL_SECONDS = 0.5
_REMOTE_POLL_SECONDS = 5.0


class _PendingStep(NamedTuple):
    """A step that the device may still be computing. `totals` is valid once `completion` has occurred."""

    update: Update
    learning_rate: float
    curriculum_wait_seconds: float
    totals: Tensor  # token loss, future loss, and the number of ranks for which a checkpoint is due
    completion: torch.cuda.Event | None


class Trainer:
    """Trains from the run directory's last checkpoint, on every rank of the default process group."""

    def __init__(
        self,
        inputs: TrainingInputs,
        run_directory: RunDirectory,
        curriculum: CurriculumSource,
        build_engine: EngineFactory,
        device: torch.device,
        handle_event: EventHandler,
    ) -> None:
        """Only rank 0 calls `handle_event` and writes to `run_directory`."""
        self._inputs = inputs
        self._config = inputs.config
        self._run_directory = run_directory
        self._curriculum = curriculum
        self._device = device
        self._rank = distributed.get_rank()
        self._world_size = distributed.get_world_size()
        self._report_event: EventHandler = handle_event if self._rank == 0 else lambda event: None
        run_directory.check_owner()
        states: list[Any] = [run_directory.load_latest_state() if self._rank == 0 else None]
        distributed.broadcast_object_list(states)
        self._state: TrainingState = states[0]
        self._total_updates = curriculum.count_updates()
        self._unsaved_metrics: list[MetricRecord] = []
        self._saved_best_update = self._state.best_update
        self._checkpoint_time = time.monotonic()
        self._next_poll_time = 0.0
        model = inputs.build_initial_model()
        self._model = replace(model, weights={})
        module = inputs.build_module(model, device)
        del model
        self._start_engine(module, build_engine)

    def train(self, checkpoint_after_stage: bool = True) -> None:
        """Run the remaining updates, score the best model on the test sets, and finalize the run."""
        self._report_event(TrainingStarted(self._state.update, self._total_updates))
        rank_batches = self._curriculum.iterate_batches(
            self._state.update + 1, self._rank, self._world_size, self._microbatch_tokens
        )
        previous_step: _PendingStep | None = None
        self._step_start_time = time.perf_counter()
        for collated in self._loader.load_updates(rank_batches, self._device):
            if self._state.stale_evaluation_count == self._config.evaluation.early_stopping:
                self._report_event(StatusMessage("Stopping early, since dev Smatch no longer improves"))
                self._save_history()
                break
            # A GPU's result is read one update late, so that its queue never runs empty.
            step = self._launch_step(collated)
            update = collated.update
            should_checkpoint = previous_step is not None and self._complete_step(previous_step)
            should_checkpoint |= checkpoint_after_stage and update.ends_stage
            should_evaluate = self._is_evaluation_due(update)
            previous_step = step
            if step.completion is None or should_checkpoint or should_evaluate:
                should_checkpoint |= self._complete_step(step)
                if should_evaluate:
                    self._evaluate_on_dev_set()
                if should_checkpoint:
                    self._save_checkpoint()
                previous_step = None
                self._step_start_time = time.perf_counter()
        del self._engine
        gc.collect()  # The engine has reference cycles, and the test sets need its memory.
        self._finalize_run()

    def _start_engine(self, module: JointLoss, build_engine: EngineFactory) -> None:
        corpus = self._inputs.examples
        vocabulary = self._inputs.vocabulary
        config = self._config.training
        collator = module.build_collator(
            VariableLengthMask if supports_triton(self._device) else BlockDiagonalMask
        )
        self._loader = UpdateLoader(corpus, vocabulary, collator)
        self._microbatch_tokens = config.pass_tokens
        if self._device.type == "cuda":
            self._configure_gpu(module)
        smallest_example = corpus.get_example(vocabulary, int(corpus.sources.lengths.argmin()), 1)
        idle_batch = move_to_device(collator.collate_examples([smallest_example]), self._device)
        if not self._state.update:
            self._engine = build_engine(module, config, idle_batch)
            return
        with self._run_directory.get_checkpoint_path(
            self._state.update
        ).open_directory_for_reading() as directory:
            module.load_state_dict(load_file(directory / "weights.safetensors"))
            self._engine = build_engine(module, config, idle_batch)
            moments = {name: load_file(directory / f"{name}.safetensors") for name in MOMENT_NAMES}
            self._engine.restore_optimizer(self._state.update, moments)

    def _configure_gpu(self, module: JointLoss) -> None:
        """Choose the micro-batch size, and compile the module if that pays off."""
        config = self._config.training
        if self._microbatch_tokens is None:
            parameter_count = sum(parameter.numel() for parameter in module.parameters())
            available_bytes = get_available_memory(self._device)
            estimate = estimate_microbatch_tokens(self._model.architecture, parameter_count, available_bytes)
            smallest_estimate = torch.tensor(estimate, device=self._device)
            distributed.all_reduce(smallest_estimate, distributed.ReduceOp.MIN)
            self._microbatch_tokens = int(smallest_estimate)
        self._report_event(StatusMessage(f"Using training.pass_tokens={self._microbatch_tokens}"))
        is_long_run = self._total_updates - self._state.update >= _MIN_UPDATES_TO_COMPILE
        should_compile = is_long_run if config.compile == "auto" else config.compile
        if not supports_triton(self._device):
            requirements = "Triton, a C compiler, Python's headers and compute capability 8.0"
            self._report_event(StatusMessage(f"Using slower attention: the GPU kernels need {requirements}"))
        elif should_compile and config.zero_stage < 3:  # Stage 3 replaces parameters in module hooks.
            self._report_event(StatusMessage("Compiling the model, which can take a few minutes"))
            compile_regions(module)

    def _launch_step(self, collated: CollatedUpdate) -> _PendingStep:
        """Enqueue one update without waiting for the device."""
        update = collated.update
        config = self._config.training
        seed = np.random.SeedSequence([config.seed, update.number, self._rank])
        torch.manual_seed(int(seed.generate_state(1)[0]))
        learning_rate = compute_learning_rate(config, update.number, self._total_updates)
        losses = self._engine.run_train_step(collated.microbatches, update, learning_rate)
        totals = torch.cat([losses, losses.new_full([1], self._is_checkpoint_due())])
        distributed.all_reduce(totals)
        totals = totals.to("cpu", non_blocking=True)
        completion = torch.cuda.current_stream().record_event() if losses.is_cuda else None
        return _PendingStep(update, learning_rate, collated.curriculum_wait_seconds, totals, completion)

    def _is_checkpoint_due(self) -> bool:
        """Return whether this rank's timer has expired, or whether rank 0 finds the driver's request."""
        now = time.monotonic()
        if now - self._checkpoint_time >= self._config.training.checkpoint_seconds:
            return True
        if self._rank or now < self._next_poll_time:
            return False
        is_requested = self._run_directory.is_checkpoint_requested()
        interval_seconds = (
            _LOCAL_POLL_SECONDS if self._run_directory.path.local_path else _REMOTE_POLL_SECONDS
        )
        self._next_poll_time = math.inf if is_requested else now + interval_seconds
        return is_requested

    def _complete_step(self, step: _PendingStep) -> bool:
        """Wait for `step` and record its metrics. Return whether a checkpoint is due."""
        if step.completion is not None:
            step.completion.synchronize()
        update = step.update
        (token_loss, future_loss, due_rank_count) = step.totals.tolist()
        loss = token_loss + self._config.loss.future_weight * future_loss
        if not math.isfinite(loss):
            raise build_divergence_error(f"the loss is {loss}", update.number)
        vocabulary_size = self._inputs.vocabulary.size
        track_loss(self._state, update, token_loss, vocabulary_size, self._config.training.max_loss_increase)
        end_time = time.perf_counter()
        seconds = end_time - self._step_start_time
        self._step_start_time = end_time
        self._state.update = update.number
        self._record_metrics(
            loss=loss,
            token_loss=token_loss,
            future_loss=future_loss,
            learning_rate=step.learning_rate,
            stage=STAGES.index(update.episode.stage),
            episode=update.episode.number,
            seconds=seconds,
            sentences_per_second=update.sentence_count / seconds,
            tokens_per_second=update.target_token_count / seconds,
            dealer_wait_share=min(step.curriculum_wait_seconds / seconds, 1.0),
        )
        return bool(due_rank_count)

    def _is_evaluation_due(self, update: Update) -> bool:
        ends_epoch = update.ends_episode and update.episode.stage == "final"
        is_scheduled = ends_epoch and update.episode.number % self._config.evaluation.every == 0
        return is_scheduled or update.number == self._total_updates

    def _evaluate_on_dev_set(self) -> None:
        """Record the dev Smatch, and store the model if it is the best so far."""
        inputs = self._inputs
        state = self._state
        weights = {
            name.removeprefix(_NETWORK_PREFIX): weight
            for name, weight in self._gather_finite_state().items()
            if name.startswith(_NETWORK_PREFIX)
        }
        if self._config.training.freeze_subwords:
            weights["embedding"] = torch.cat([inputs.subword_embedding, weights["embedding"]])
        model = replace(self._model, weights=weights)
        counts = [evaluate_model(model, part, self._config, self._device).counts for part in inputs.dev_sets]
        total = sum(counts[1:], counts[0])
        smatch = total.f1
        self._record_metrics(
            dev_smatch=smatch, **({} if total.exact else {DEV_BOUND_METRIC: total.f1_upper_bound})
        )
        state.stale_evaluation_count = 0 if smatch > state.best_smatch else state.stale_evaluation_count + 1
        if state.stale_evaluation_count:
            return
        state.best_smatch = smatch
        state.best_update = state.update
        state.lower_bounds = [] if total.exact else ["dev"]
        if self._rank == 0:
            self._run_directory.check_owner()
            path = self._run_directory.get_best_model_path(state.update)
            with _translate_storage_errors("the best model"), path.open_directory_for_writing() as directory:
                save_model(model, directory)
            self._run_directory.prune_best_models(self._saved_best_update, state.update)

    def _save_checkpoint(self) -> None:
        if self._rank == 0:
            with (
                _translate_storage_errors("a checkpoint"),
                self._run_directory.write_checkpoint(self._state, self._unsaved_metrics) as directory,
            ):
                for name in (None, *MOMENT_NAMES):
                    save_file(self._gather_finite_state(name), directory / f"{name or 'weights'}.safetensors")
        else:
            for name in (None, *MOMENT_NAMES):
                self._engine.gather_state(name, keep=False)
        self._report_event(CheckpointSaved(self._state.update))
        self._unsaved_metrics = []
        self._saved_best_update = self._state.best_update
        self._checkpoint_time = time.monotonic()

    def _save_history(self) -> None:
        if self._rank == 0 and self._unsaved_metrics:
            with _translate_storage_errors("the metrics"):
                self._run_directory.save_history(self._unsaved_metrics, self._state.update)

    def _finalize_run(self) -> None:
        distributed.barrier()  # After this, every rank can read the best model that rank 0 stored.
        run_directory = self._run_directory
        state = self._state
        if self._inputs.test_sets:
            with run_directory.get_best_model_path(
                state.best_update
            ).open_directory_for_reading() as directory:
                model = load_model(directory)
                for name, test_set in self._inputs.test_sets.items():
                    counts, entries = evaluate_model(model, test_set, self._config, self._device)
                    state.test_smatch[name] = counts.f1
                    state.lower_bounds += [] if counts.exact else [f"test.{name}"]
                    if self._rank == 0:
                        with _translate_storage_errors("the test output"):
                            (run_directory.path / f"test-{name}.amr").write_text("".join(entries))
        if self._rank == 0:
            with _translate_storage_errors("the model"):
                run_directory.finalize_run(state)

    def _gather_finite_state(self, moment_name: str | None = None) -> dict[str, Tensor]:
        tensors = self._engine.gather_state(moment_name)
        if not all(tensor.sum().isfinite() for tensor in tensors.values()):
            raise build_divergence_error("a weight or its gradient is not finite", self._state.update)
        return tensors

    def _record_metrics(self, **metrics: float) -> None:
        self._unsaved_metrics.append((self._state.update, metrics))
        self._report_event(MetricsReported(self._state.update, metrics))


@contextmanager
def _translate_storage_errors(description: str) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"could not store {description}: {error}. Fix the cause, and the same command resumes"
        ) from error
