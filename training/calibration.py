"""Where "confident" begins: the similarity that a gallery of strangers rarely reaches."""

from collections.abc import Sequence
from random import Random
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from inference.bundle import Calibration
from training.datasets.records import Crop

FALSE_MATCH_RATE = 0.05
MOST_CROPS, CROPS_EACH = 1500, 6
TAIL_SHARE, FEWEST_IN_TAIL, FEWEST_IDENTITIES = 0.01, 20, 10


def choose_crops(groups: Sequence[Sequence[Crop]]) -> list[Crop]:
    """A few crops of each identity, the same ones every time."""
    random = Random(0)
    shuffled = random.sample(groups, len(groups))
    chosen = [
        crop for group in shuffled for crop in random.sample(group, min(len(group), CROPS_EACH))
    ]
    return chosen[:MOST_CROPS]


def calibrate(crops: Sequence[Crop], embeddings: NDArray[np.float32], rate: float) -> Calibration:
    """Fit the upper tail of strangers' similarities.

    Only strangers seen by one camera count: they share light and background, so they are the ones
    that get confused. The tail of atanh(similarity) is fitted as a normal one, which carries the
    threshold to galleries larger than the sample.
    """
    identities = np.unique([crop.identity for crop in crops], return_inverse=True)[1]
    cameras = np.unique([crop.camera for crop in crops], return_inverse=True)[1]
    pairs = np.triu((identities[:, None] != identities) & (cameras[:, None] == cameras))
    scores = np.sort(np.arctanh((embeddings @ embeddings.T)[pairs].clip(-0.9999, 0.9999)))
    count = len(set(identities.tolist()))
    if count < FEWEST_IDENTITIES or len(scores) < 2 * FEWEST_IN_TAIL:
        raise ValueError(
            f"calibration needs {FEWEST_IDENTITIES} identities and {2 * FEWEST_IN_TAIL} pairs of "
            f"strangers on one camera; there are {count} and {len(scores)}"
        )
    tail = scores[-max(FEWEST_IN_TAIL, int(len(scores) * TAIL_SHARE)) :]
    shares_above = (np.arange(len(tail), 0, -1) - 0.5) / len(scores)
    slope, base = np.polyfit([-NormalDist().inv_cdf(share) for share in shares_above], tail, 1)
    return Calibration(base=base, slope=slope, false_match_rate=rate, identities=count)
