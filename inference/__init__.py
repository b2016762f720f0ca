"""A model package at run time: manifest, execution providers, text encoder, DDIM, the slate generator."""

import os

# Both libraries read these once, on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
