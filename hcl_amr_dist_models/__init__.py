"""The compressed model directories that `builtin:NAME` refers to.

They are outside `hcl_amr_dist`, whose code every registered model and submitted job has a copy of.
"""
