import os
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOOTAGE = ROOT.parent / "shared/footage"


def lacking(reason):
    """Skip, except in CI, which installs everything."""
    (pytest.fail if os.environ.get("TESTS_NEED_EVERYTHING") else pytest.skip)(reason)


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result
