"""The `paper` network's sampler beside other runtimes."""
