"""Progress output and Markdown tables."""
