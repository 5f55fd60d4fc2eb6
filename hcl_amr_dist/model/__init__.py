"""The network, its attention backends and quantization, and model directories."""
