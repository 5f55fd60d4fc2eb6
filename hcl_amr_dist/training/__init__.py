"""The training loop and its stored state. This package does not import Ray or DeepSpeed."""
