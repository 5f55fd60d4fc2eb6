"""Using torch in a forked process, whose OpenMP thread pool has lost its threads and would deadlock."""

import os

import torch

_is_forked = False


def limit_threads_if_forked() -> None:
    """Make torch single-threaded in a forked process. Call this before any operation that may be parallel."""
    if _is_forked:
        torch.set_num_threads(1)


def _record_fork() -> None:
    global _is_forked
    _is_forked = True


os.register_at_fork(after_in_child=_record_fork)
