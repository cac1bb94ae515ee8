"""The HAMW network: tensors in, tensors out. Importing the package itself loads no torch."""

from pathlib import Path

SHIPPED = Path(__file__).parent / "shipped"
"""The bundle that comes with hamw. Its weights file serves and also starts a fine-tuning run."""

WEIGHTS_FILE = "weights.safetensors"

# What a training run leaves beside its weights for `hamw export`.
CALIBRATION_FILE, SAMPLES_FOLDER = "calibration.json", "samples"
