"""Measure the overhead of each trial of a sweep: its duration minus the duration of its updates.

    python benchmarks/sweep.py jobs/sweep-quick.yaml [KEY=VALUE ...]

The overhead covers starting actors and workers, dev evaluation, saving models and cleanup. For a finished
sweep, this only reads the stored results.
"""

import argparse
import time

from hcl_amr_dist.distributed.tuning import tune
from hcl_amr_dist.sweep import load_sweep
from hcl_amr_dist.sweep.results import collect_trials


def main() -> None:
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("config")
    argument_parser.add_argument("overrides", nargs="*")
    arguments = argument_parser.parse_args()
    start_time = time.perf_counter()
    result = tune(load_sweep(arguments.config, arguments.overrides))
    print("| trial | status | dev evaluations | total seconds | training seconds | overhead seconds |")
    for trial in sorted(collect_trials(result.point_results), key=lambda trial: trial.point_number):
        durations = (
            trial.total_seconds,
            trial.training_seconds,
            trial.total_seconds - trial.training_seconds,
        )
        duration_cells = " | ".join(f"{seconds:.0f}" for seconds in durations)
        print(f"| {trial.name} | {trial.status} | {len(trial.dev_history)} | {duration_cells} |")
    print(f"Elapsed time: {time.perf_counter() - start_time:.0f} s")


if __name__ == "__main__":
    main()
