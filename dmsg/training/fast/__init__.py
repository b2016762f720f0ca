"""The default model: its network, its training, and the choice of its settings."""
