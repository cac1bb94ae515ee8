"""Data sets, losses, the training loop, evaluation and calibration."""
