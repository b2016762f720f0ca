"""Data sets, item encoders, the network, the training loop, evaluation and baselines."""

import inference  # noqa: F401  (turns dependencies' telemetry off before they load)
