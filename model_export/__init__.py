"""Checkpoint to model package: graph rewriting, quantising, parity checks."""

import inference  # noqa: F401  (turns dependencies' telemetry off before they load)
