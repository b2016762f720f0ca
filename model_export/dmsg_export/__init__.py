"""Checkpoint to model package: graph rewriting, quantising, parity checks."""

import dmsg.errors  # noqa: F401  (turns dependencies' telemetry off before they load)
