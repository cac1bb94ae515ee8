"""Search quality through HTTP, on labelled footage that the model never trained on."""

import pytest

from benchmarks.footage import accuracy, appearances, index
from service.client import Client
from training.datasets import mot


@pytest.mark.parametrize(
    ("sequence", "least", "recall", "unmatched"),
    [("PETS09-S2L1", 82, 92, 10), ("MOT16-09", 90, 98, 22.6)],
)
def test_the_footage_protocol(http, footage, sequence, least, recall, unmatched):
    scenes, queries = mot.load_test(footage / sequence)
    stored = index(client := Client(http), scenes, frame_rate=10)
    figures = accuracy(client, stored, scenes, queries)
    assert figures["mAP"] >= least
    assert figures["recall"] >= recall
    assert figures["unmatched detections"] <= unmatched
    if sequence == "PETS09-S2L1":  # an erased appearance is only as exact as its links
        linked = appearances(stored, scenes)
        assert linked["purity"] >= 99.4
        assert linked["appearances a track"] <= 1.9
