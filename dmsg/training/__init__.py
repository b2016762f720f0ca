"""Data sets, item encoders, the networks, the training loop, evaluation and baselines."""
