"""A recipe's data sets as one: numbered identities, and some of them held out."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from training import datasets
from training.config import Source
from training.datasets.records import Crop, Dataset, LabelledScene, Person

UNLABELLED = -1
MIN_CROP_HEIGHT, MIN_CROP_VISIBILITY = 40, 0.6
MOST_FROM_SCENES = 16  # crops of one person; neighbouring frames teach the same


def _makes_a_crop(person: Person) -> bool:
    height = person.box[3] - person.box[1]
    return person.visibility >= MIN_CROP_VISIBILITY and height >= MIN_CROP_HEIGHT


def _is_upright(person: Person) -> bool:
    x1, y1, x2, y2 = person.box
    return y2 - y1 >= 1.3 * (x2 - x1)


def crops_by_identity(dataset: Dataset) -> dict[str, list[Crop]]:
    """A data set's crops, and the named people of its scenes who can be seen well enough."""
    cut = [
        Crop(scene.path, person.identity, scene.camera, person.box)
        for scene in dataset.scenes
        for person in scene.people
        if person.identity is not None and _makes_a_crop(person)
    ]
    groups: dict[str, list[Crop]] = {}
    for crop in [*dataset.crops, *cut]:
        groups.setdefault(crop.identity, []).append(crop)
    return groups


@dataclass
class Corpus:
    scenes: list[LabelledScene] = field(default_factory=list)
    scene_weights: list[float] = field(default_factory=list)
    crops: list[list[Crop]] = field(default_factory=list)  # one list for each identity
    crop_weights: list[float] = field(default_factory=list)
    held_out: list[list[Crop]] = field(default_factory=list)
    strangers: list[Crop] = field(default_factory=list)  # unnamed people of scenes
    cutouts: list[Path] = field(default_factory=list)
    numbers: dict[str, int] = field(default_factory=dict)

    @cached_property
    def rows(self) -> dict[Crop, int]:
        """A number for every crop that a batch can hold."""
        every = dict.fromkeys(crop for group in (*self.crops, self.strangers) for crop in group)
        return {crop: row for row, crop in enumerate(every)}

    def number(self, identity: str | None) -> int:
        return self.numbers.get(identity or "", UNLABELLED)

    def add(self, dataset: Dataset, name: str, weight: float, holdout: float) -> None:
        def qualified(identity: str) -> str:
            return f"{name}/{identity}"

        def is_held_out(identity: str) -> bool:
            return zlib.crc32(identity.encode()) % 1000 < holdout * 1000

        for identity, crops in crops_by_identity(dataset).items():
            stride = math.ceil(len(crops) / MOST_FROM_SCENES) if crops[-1].box else 1
            group = [
                replace(crop, identity=qualified(identity), camera=qualified(crop.camera))
                for crop in crops[::stride]
            ]
            if is_held_out(identity):
                self.held_out.append(group)
            else:
                self.numbers[qualified(identity)] = len(self.numbers)
                self.crops.append(group)
                self.crop_weights.append(weight)

        self.cutouts += dataset.cutouts
        self.strangers += [
            Crop(scene.path, "", box=person.box)
            for scene in dataset.scenes
            for person in scene.people
            if person.identity is None and _makes_a_crop(person) and _is_upright(person)
        ]

        # Cameras share a data set's weight equally, so that a long sequence cannot drown the rest.
        cameras: dict[str, list[LabelledScene]] = {}
        for scene in dataset.scenes:
            people = [
                replace(p, identity=p.identity and qualified(p.identity)) for p in scene.people
            ]
            cameras.setdefault(scene.camera, []).append(replace(scene, people=people))
        for scenes in cameras.values():
            shares = [1.0 if scene.people else 0.2 for scene in scenes]
            scale = weight / len(cameras) / sum(shares)
            self.scenes += scenes
            self.scene_weights += [share * scale for share in shares]


def load_corpus(sources: Sequence[Source], root: Path, holdout: float) -> Corpus:
    corpus = Corpus()
    for index, source in enumerate(sources):
        images = source.images and root / source.images
        dataset = datasets.load(source.format, root / source.path, images)
        share = holdout if source.holdout is None else source.holdout
        corpus.add(dataset, str(index), source.weight, share)
    return corpus
