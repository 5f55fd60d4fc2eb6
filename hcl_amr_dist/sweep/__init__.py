"""Search spaces, samplers and results of hyperparameter sweeps. `distributed.tuning` runs the trials."""

from hcl_amr_dist.sweep.loading import build_sweep, load_sweep
from hcl_amr_dist.sweep.space import Point, Sweep

__all__ = ["Point", "Sweep", "build_sweep", "load_sweep"]
