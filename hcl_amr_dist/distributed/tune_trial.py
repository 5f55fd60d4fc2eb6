"""The Ray Tune trainable of one trial: an actor that supervises an ordinary training run."""

import threading
import time
from collections import deque
from dataclasses import dataclass, replace
from queue import Empty, SimpleQueue
from typing import Any

import ray
from ray import tune

from hcl_amr_dist.config.schema import Config
from hcl_amr_dist.data.curriculum import STAGES
from hcl_amr_dist.distributed.supervisor import supervise_training
from hcl_amr_dist.errors import DivergenceError, UserError
from hcl_amr_dist.sweep.results import TrialStatus
from hcl_amr_dist.training.events import Event, MetricsReported, TrainingStarted
from hcl_amr_dist.training.inputs import TrainingInputs, compute_inputs_key
from hcl_amr_dist.training.run_directory import RunDirectory

_REPORT_INTERVAL_SECONDS = 1.0


@dataclass(frozen=True)
class TrialSpec:
    """The arguments of a trial. `dev_history` holds the scores of its previous attempts."""

    config: Config
    run_directory: RunDirectory
    placement_group_tag: float
    dev_history: list[tuple[int, float]]


@dataclass(frozen=True)
class DevEvaluated:
    """The dev Smatch after `epoch` epochs of the final stage. `epoch` is 0 during the curriculum."""

    epoch: int
    smatch: float


@dataclass(frozen=True)
class TrialEnded:
    """The last event of a trial that the scheduler did not stop."""

    status: TrialStatus
    error_message: str = ""


type TrialEvent = Event | DevEvaluated | TrialEnded


@dataclass(frozen=True)
class EventBatch:
    """The events of one `step`. Tune passes this wrapper to callbacks as an opaque value."""

    events: list[TrialEvent]


class _TrialStoppedError(Exception):
    """Unwinds the supervisor thread after Tune has stopped the trial."""


class TrialActor(tune.Trainable):
    """A class trainable, because Tune calls `cleanup` on a stop, and a function has no such hook."""

    def setup(  # type: ignore[override]
        self, config: dict[str, Any], inputs_refs: dict[str, ray.ObjectRef[TrainingInputs]]
    ) -> None:
        self._spec: TrialSpec = config["spec"]
        self._scores_to_replay = deque(self._spec.dev_history)
        self._event_queue: SimpleQueue[TrialEvent] = SimpleQueue()
        self._stop_event = threading.Event()
        self._epoch = 0
        self._total_updates = 0
        inputs_ref = inputs_refs[compute_inputs_key(self._spec.config)]
        self._supervisor_thread = threading.Thread(target=self._run_training, args=[inputs_ref], daemon=True)
        self._supervisor_thread.start()

    def step(self) -> dict[str, Any]:
        """Collect events for one report interval, or until a dev score or the end of the trial.

        ASHA reads `epoch` and `dev_smatch`. The score at the last update is withheld from it, so that
        it cannot stop a trial that has completed training.
        """
        events: list[TrialEvent] = []
        result: dict[str, Any] = {"event_batch": EventBatch(events)}
        if self._scores_to_replay:
            epoch, smatch = self._scores_to_replay.popleft()
            return result | {"epoch": epoch, "dev_smatch": smatch}
        deadline = time.monotonic() + _REPORT_INTERVAL_SECONDS
        while (timeout_seconds := deadline - time.monotonic()) > 0:
            try:
                event = self._event_queue.get(timeout=timeout_seconds)
            except Empty:
                break
            events.append(event)
            match event:
                case TrialEnded():
                    return result | {"done": True}
                case TrainingStarted(total_updates=total_updates):
                    self._total_updates = total_updates
                case MetricsReported(update=update, metrics={"dev_smatch": smatch}):
                    events.append(DevEvaluated(self._epoch, smatch))
                    if update < self._total_updates:
                        return result | {"epoch": self._epoch, "dev_smatch": smatch}
                case MetricsReported(metrics={"stage": stage_index, "episode": episode}):
                    self._epoch = int(episode) if STAGES[int(stage_index)] == "final" else 0
        return result

    def cleanup(self) -> None:
        self._stop_event.set()
        self._supervisor_thread.join()

    def _run_training(self, inputs_ref: ray.ObjectRef[TrainingInputs]) -> None:
        spec = self._spec
        try:
            if not spec.run_directory.load_final_state():
                inputs = replace(ray.get(inputs_ref), config=spec.config)
                supervise_training(
                    inputs, inputs_ref, spec.run_directory, self._enqueue_event, spec.placement_group_tag
                )
            self._event_queue.put(TrialEnded("finished"))
        except _TrialStoppedError:
            pass
        except Exception as error:
            status: TrialStatus = "diverged" if isinstance(error, DivergenceError) else "failed"
            message = str(error) if isinstance(error, UserError | OSError) else repr(error)
            self._event_queue.put(TrialEnded(status, message))

    def _enqueue_event(self, event: Event) -> None:
        if self._stop_event.is_set():
            raise _TrialStoppedError
        self._event_queue.put(event)
