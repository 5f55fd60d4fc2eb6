"""Every use of Ray's private API. `tests/distributed/test_ray_internals.py` checks each contract."""
