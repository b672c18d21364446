"""Runs a model on an image. The gate, the self-test and the line all use this code."""

import os

# Only this folder imports onnxruntime, which reports its use over the network unless this is set
# before the import. Its own call, disable_telemetry_events, comes too late for the first event.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
