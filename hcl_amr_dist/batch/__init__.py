"""Parsing files: reading sentences, resuming a long job, and writing results."""
