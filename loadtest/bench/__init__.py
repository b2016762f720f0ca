"""Benchmarks: the sampler and the service beside their peers, every feature, and large catalogs."""

import os

# The runtimes read these once, on import. OpenVINO's also covers NNCF.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"
