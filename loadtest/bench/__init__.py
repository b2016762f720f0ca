"""Benchmarks: the sampler beside other runtimes, the service beside LitServe, and every feature."""

import os

# The runtimes read these once, on import. OpenVINO's also covers NNCF.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
