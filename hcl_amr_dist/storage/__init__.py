"""Local and remote paths, text files and tables."""
