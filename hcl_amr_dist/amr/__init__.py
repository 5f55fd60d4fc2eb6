"""Graphs, corpus files, linearization, and the grammar with its token graph."""
