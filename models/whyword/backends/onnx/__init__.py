"""A bundle on ONNX Runtime: tokens, packing, sessions and devices."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # It is read when the runtime is imported, which only this folder does.
