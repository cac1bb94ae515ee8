"""Search quality through HTTP, on labelled footage that the model never trained on."""

import pytest

from benchmarks.footage import accuracy, index
from service.client import Client
from training.datasets import mot


@pytest.mark.parametrize(
    ("sequence", "least", "unmatched"), [("PETS09-S2L1", 78, 15), ("MOT16-09", 80, 25)]
)
def test_the_footage_protocol(http, footage, sequence, least, unmatched):
    scenes, queries = mot.load_test(footage / sequence)
    figures = accuracy(client := Client(http), index(client, scenes), scenes, queries)
    assert figures["mAP"] >= least
    assert figures["recall"] >= 90
    assert figures["unmatched detections"] <= unmatched
