"""Checkpoint to model package: graph rewriting, quantising, parity checks."""

import dmsg  # noqa: F401  (turns dependencies' telemetry off before they load)
