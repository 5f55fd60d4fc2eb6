"""Formatting scores and tables."""
