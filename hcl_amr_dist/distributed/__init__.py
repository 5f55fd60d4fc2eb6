"""Adapters for Ray and DeepSpeed. No other package imports them."""

import os

# Ray reads these as it is imported.
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
os.environ.setdefault("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "1")
if not os.environ.get("RAY_ADDRESS"):
    # On Linux too, this binds Ray to loopback.
    os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
