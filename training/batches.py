"""Training batches. Each depends only on the seed, step and process, so resuming is exact."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from training import augment, scenes
from training.config import Recipe
from training.corpus import Corpus
from training.datasets.records import Crop
from training.scenes import Canvas, Targets

REAL_STRANGERS = 0.3  # the share of unnamed crops that are cut from scenes; the rest are invented


class Batch(NamedTuple):
    scenes: Tensor  # (B, H, W, 3) bytes
    targets: Targets
    crops: Tensor  # (N, H, W, 3) bytes: the named, then strangers
    identities: Tensor  # of the named
    rows: Tensor  # of the crops, in Corpus.rows
    invented: int  # how many of the last crops are to become other people

    def to(self, device: torch.device) -> "Batch":
        def moved(tensor: Tensor) -> Tensor:
            return tensor.to(device, non_blocking=True)

        targets = Targets(*map(moved, self.targets))
        crops, identities, rows = map(moved, (self.crops, self.identities, self.rows))
        return Batch(moved(self.scenes), targets, crops, identities, rows, self.invented)


def draw_crops(group: list[Crop], count: int, random: Random) -> list[Crop]:
    """`count` crops of one person, from their cameras in turn. Some repeat if there are too few."""
    turns: Counter[str] = Counter()

    def turn(crop: Crop) -> int:
        turns[crop.camera] += 1
        return turns[crop.camera]

    return [*islice(cycle(sorted(random.sample(group, len(group)), key=turn)), count)]


def stacked(images: Sequence[Image.Image], grid: int = 1) -> Tensor:
    """Padded on the right and below, to one size that is a multiple of `grid`."""
    height = max((image.height for image in images), default=0)
    width = max((image.width for image in images), default=0)
    shape = (len(images), height + -height % grid, width + -width % grid, 3)
    pixels = np.full(shape, augment.GREY[0], np.uint8)
    for slot, image in zip(pixels, images, strict=True):
        slot[: image.height, : image.width] = np.asarray(image)
    return torch.from_numpy(pixels)


@dataclass
class BatchSource(torch.utils.data.Dataset[Batch]):
    corpus: Corpus
    recipe: Recipe
    rank: int = 0
    lookalikes: Sequence[Sequence[int]] = ()  # for each identity

    def __getitem__(self, step: int) -> Batch:
        random = Random(f"{self.recipe.seed}/{self.rank}/{step}")
        settings, corpus = self.recipe.batches, self.corpus
        canvases = self._canvases(step, random) if corpus.scenes else []

        groups = self._named_groups(random)
        named = [c for group in groups for c in draw_crops(group, settings.crops_each, random)]
        once = self.recipe.teachers.once  # then no teacher is there to describe invented people
        count = round(settings.strangers * (1 if once else REAL_STRANGERS) * bool(corpus.strangers))
        strangers = random.choices(corpus.strangers, k=count)
        models = self._groups(0 if once else settings.strangers - count, random)
        invented = [random.choice(group) for group in models]
        drawn, size = [*named, *strangers, *invented], self.recipe.model.crop_size
        crops = augment.augmented_crops(drawn, corpus.cutouts, random, settings.augment, size)
        return Batch(
            stacked([canvas.image for canvas in canvases], 32),  # the coarsest stride of any map
            scenes.targets_of(canvases, corpus),
            stacked(crops),
            torch.tensor([corpus.number(crop.identity) for crop in named], dtype=torch.long),
            torch.tensor([corpus.rows[crop] for crop in drawn], dtype=torch.long),
            len(invented),
        )

    def _groups(self, count: int, random: Random) -> list[list[Crop]]:
        corpus = self.corpus
        return random.choices(corpus.crops, corpus.crop_weights, k=count) if corpus.crops else []

    def _named_groups(self, random: Random) -> list[list[Crop]]:
        """People who look alike teach more in one batch than people who are plainly different."""
        settings, corpus = self.recipe.batches, self.corpus
        if not self.lookalikes:
            return self._groups(settings.identities, random)
        groups: list[list[Crop]] = []
        while len(groups) < settings.identities:
            (group,) = self._groups(1, random)
            likest = self.lookalikes[corpus.number(group[0].identity)]
            others = random.sample(likest, min(settings.lookalikes, len(likest)))
            groups += [group, *(corpus.crops[number] for number in others)]
        return groups[: settings.identities]

    def _canvases(self, step: int, random: Random) -> list[Canvas]:
        settings, corpus = self.recipe.batches, self.corpus
        if not settings.mosaic:
            size = self.recipe.model.scene_size
            return [scenes.whole_scene(corpus, size, random) for _ in range(settings.scenes)]
        # Now and then fewer canvases of twice the side, for people who fill a photo.
        large = settings.large_every and step % settings.large_every == settings.large_every - 1
        side = settings.mosaic * (2 if large else 1)
        count = math.ceil(settings.scenes / 4) if large else settings.scenes
        return [scenes.mosaic(corpus, side, settings.pasted, random) for _ in range(count)]
