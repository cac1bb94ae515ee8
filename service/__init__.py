"""The HTTP service, its web page and the `hamw` command."""

import os

# NumPy's products here are tiny, and its idle threads would spin on the model's cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
