"""Graphs as SVG images and HTML pages. `scoring` imports this package, never the reverse."""
