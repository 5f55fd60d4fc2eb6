"""Data augmentation by concept and literal substitution."""
