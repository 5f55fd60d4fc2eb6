"""Beam search, batching and the `Parser`."""
