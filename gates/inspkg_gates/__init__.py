"""Whether a model decides rightly: images, runtime, tasks and the golden gate."""

import os

# onnxruntime reads this when it is first imported, and otherwise reports usage over the network.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
