"""Kill a random part of a training run at a random time, and check that nothing is lost.

    python -m tests.faults --runs 20

Every run must end with exactly the uninterrupted run's weights, one MLflow run with each update logged
once, one registered version, and no process left. `disk` mounts a small file system, so it needs root.
"""

import argparse
import itertools
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

import psutil

from tests.runs import open_mlflow_client, read_weights_bytes
from tests.tiny import save_tiny_bart, write_config

SETTINGS = {
    "graph_count": 24,
    "model": {"dropout": 0.2},
    "curriculum": {"structure_steps": 4, "instance_steps": 4, "epochs": 8},
    "training": {"checkpoint_seconds": 0.5},
    "evaluation": {"every": 4},
    "cluster": {"workers": 2},
}
PROCESS_TITLES = {
    "worker": "ray::RayTrainWorker",
    "curriculum": "ray::CurriculumActor",
    "queue": "ray::_QueueActor",
    "controller": "ray::TrainController",
    "node": "raylet/raylet",
}
FAULT_TARGETS = [*PROCESS_TITLES, "driver", "ctrl-c", "sigterm", "checkpoint", "disk"]
AUTO_RECOVERED_TARGETS = {"worker", "curriculum", "queue", "controller", "checkpoint"}


class CliProcess:
    """Runs `hcl-amr train CONFIG`, or other arguments, in a new session that identifies its descendants."""

    def __init__(self, config_path, *arguments):
        self.config_path = config_path
        self.log_path = config_path.with_name(f"log-{time.time_ns()}")
        with self.log_path.open("w") as log_file:
            command = [
                Path(sys.executable).with_name("hcl-amr"),
                *map(str, arguments or ["train", config_path]),
            ]
            restore_sigint = partial(
                signal.signal, signal.SIGINT, signal.SIG_DFL
            )  # A background job ignores Ctrl-C.
            self.process = subprocess.Popen(
                command, stdout=log_file, stderr=log_file, start_new_session=True, preexec_fn=restore_sigint
            )

    def find_descendants(self, title=""):
        result = []
        for process in psutil.process_iter(["cmdline", "status"]):
            with suppress(ProcessLookupError):
                is_descendant = (
                    os.getsid(process.pid) == self.process.pid and process.info["status"] != "zombie"
                )
                if is_descendant and process.info["cmdline"] and title in process.info["cmdline"][0]:
                    result.append(process)
        return result

    def wait_until(self, condition, poll_interval_seconds=0.05):
        """Return the condition's first true value, or None if the process exits first."""
        deadline = time.monotonic() + 200
        while self.process.poll() is None:
            result = condition()
            if result:
                return result
            assert time.monotonic() < deadline, self.log_path.read_text()
            time.sleep(poll_interval_seconds)
        return None

    def wait_for_output(self, text):
        self.wait_until(lambda: text in self.log_path.read_text())
        return time.monotonic()

    def inject_fault(self, target, rng):
        """Return whether the fault was injected before the run ended."""
        if target in ("driver", "ctrl-c", "sigterm"):
            if self.process.poll() is not None:
                return False
            if target == "ctrl-c":
                os.killpg(self.process.pid, signal.SIGINT)
            else:
                self.process.send_signal(signal.SIGKILL if target == "driver" else signal.SIGTERM)
            return True
        if target == "disk":
            with (
                suppress(OSError),
                (self.config_path.parent / "runs/filler").open("wb", buffering=0) as filler,
            ):
                while self.process.poll() is None:
                    with suppress(OSError):
                        filler.write(bytes(1 << 20))
                        continue
                    time.sleep(0.01)
            (self.config_path.parent / "runs/filler").unlink()
            return self.process.returncode != 0
        if target == "checkpoint":
            self.wait_for_output("Saved")
        target_processes = self.wait_until(
            lambda: self.find_descendants(PROCESS_TITLES.get(target, PROCESS_TITLES["worker"]))
        )
        if target == "checkpoint" and not self.wait_until(self.is_mid_checkpoint, poll_interval_seconds=0):
            return False
        if not target_processes:
            return False
        for process in target_processes if target == "checkpoint" else [rng.choice(target_processes)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        return True

    def is_mid_checkpoint(self):
        with suppress(FileNotFoundError):
            weight_paths = self.config_path.parent.glob("runs/tiny/*/checkpoints/*/weights.safetensors")
            return any(not path.with_name("state.json").exists() for path in weight_paths)

    def wait_for_exit(self):
        try:
            return self.process.wait(200)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"it hangs:\n{self.log_path.read_text()}") from None
        finally:
            self.process.kill()
            self.exit_time = time.monotonic()

    def assert_processes_exited(self):
        """After a kill, two of Ray's agents retry reporting it for a minute. All others exit at once."""
        for timeout_seconds, exempt_titles in (
            (15, ("ray::DashboardAgent", "ray::RuntimeEnvAgent")),
            (100, ()),
        ):
            while remaining := [
                item
                for item in self.find_descendants()
                if not item.info["cmdline"][0].startswith(exempt_titles)
            ]:
                if time.monotonic() > self.exit_time + timeout_seconds:
                    for process in self.find_descendants():
                        process.kill()
                    raise AssertionError(f"left behind: {remaining}")
                time.sleep(0.5)


def run_to_completion(config_path, *arguments):
    command = CliProcess(config_path, *arguments)
    assert command.wait_for_exit() == 0, command.log_path.read_text()
    command.assert_processes_exited()
    return command.log_path.read_text()


def assert_matches_reference(config_path, reference):
    assert read_weights_bytes(config_path) == read_weights_bytes(reference)
    records = []
    for store in (open_mlflow_client(config_path), open_mlflow_client(reference)):
        [run] = store.search_runs([store.get_experiment_by_name("tiny").experiment_id])
        [version] = store.search_model_versions()
        assert (run.info.status, version.run_id) == ("FINISHED", run.info.run_id)
        records.append(
            sorted((item.step, item.value) for item in store.get_metric_history(run.info.run_id, "loss"))
        )
    assert records[0] == records[1]


@contextmanager
def mount_small_disk(path):
    path.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", path], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)


def run_fault_trial(command, reference, target, kill_time, rng):
    """Return how the run recovered from the fault, or a false value if it had already ended."""
    config_path = command.config_path
    command.wait_for_output(kill_time[0])
    time.sleep(kill_time[1])
    was_injected = command.inject_fault(target, rng)
    failed = command.wait_for_exit() != 0
    assert not (failed and target in AUTO_RECOVERED_TARGETS), command.log_path.read_text()
    output = command.log_path.read_text() + (run_to_completion(config_path) if failed else "")
    assert_matches_reference(config_path, reference)
    resumed = [line for line in output.splitlines() if line.startswith(("Resuming", "error"))]
    was_noticed = failed or target == "curriculum" or "will restart" in output
    return (
        was_injected
        and was_noticed
        and "; ".join(["run again" if failed else "recovered automatically", *resumed])
    )


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--runs", type=int, default=20)
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument(
        "--targets",
        nargs="+",
        choices=FAULT_TARGETS,
        default=FAULT_TARGETS if os.geteuid() == 0 else FAULT_TARGETS[:-1],
    )
    options = arguments.parse_args()
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as root:
        bart = save_tiny_bart(Path(root))
        reference = write_config(Path(root, "reference"), bart, **SETTINGS)
        command = CliProcess(reference)
        times = [command.wait_for_output(text) for text in ("Starting", "Training for", "model: ")]
        assert command.wait_for_exit() == 0, command.log_path.read_text()
        phases = {"Starting": times[1] - times[0], "Training for": times[2] - times[1]}
        commands = []
        # Cycle through the targets in a random order, so that each is covered.
        targets = itertools.cycle(rng.sample(options.targets, len(options.targets)))
        directory_indices = itertools.count()
        for number, target in zip(range(1, options.runs + 1), targets, strict=False):
            outcome = None
            while not outcome:
                config_path = write_config(Path(root, str(next(directory_indices))), bart, **SETTINGS)
                [phase] = rng.choices(list(phases), [1, 4])
                kill_time = (phase, rng.uniform(0, 0.7 * phases[phase]))  # The rest is Ray's shutdown.
                with mount_small_disk(config_path.parent / "runs") if target == "disk" else nullcontext():
                    commands.append(CliProcess(config_path))
                    outcome = run_fault_trial(commands[-1], reference, target, kill_time, rng)
            print(f"{number:2}. {target} {kill_time[1]:.1f} s after `{kill_time[0]}`: {outcome}", flush=True)
        for command in commands:
            command.assert_processes_exited()
    print(f"All {options.runs} runs ended with the uninterrupted run's weights, and left no process.")


if __name__ == "__main__":
    main()
