"""Bytes to people: decoding, the search pipeline, runtimes and batching."""

import os
import sys

# Both libraries report to their makers by default, and decide that while they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
