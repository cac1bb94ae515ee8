"""MOTChallenge sequences: `img1/000001.jpg` and `gt/gt.txt`. Each track is one identity."""

import csv
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from inference.media.images import Box
from training.datasets.records import (
    Crop,
    Dataset,
    LabelError,
    LabelledScene,
    Person,
    Query,
    clip,
    corners,
    has_area,
    image_files,
    open_image,
)

PEDESTRIAN = 1
OTHER_PEOPLE = {2, 7}  # on a vehicle, or standing still
LOOK_ALIKES = {8, 12, 13}  # distractors, reflections, crowds
MIN_VISIBILITY = 0.3  # MOT16 boxes hidden people too; those under this are ignored in training


class Row(NamedTuple):
    frame: int
    track: int
    box: Box
    counted: bool
    kind: int
    visibility: float


def _frames(sequence: Path) -> dict[int, Path]:
    paths = image_files(sequence / "img1")
    for path in paths:
        if not path.stem.isdecimal():
            raise LabelError(f"{path}: a frame's name must be its number, such as 000001.jpg")
    if not paths:
        raise LabelError(f"{sequence / 'img1'}: holds no images")
    return {int(path.stem): path for path in paths}


def _numbers(line: str) -> list[float]:
    """Also as spreadsheets save them: parted by tabs, or by semicolons with decimal commas."""
    line = line.replace(",", ".").replace(";", ",") if ";" in line else line.replace("\t", ",")
    (cells,) = csv.reader([line.rstrip(", ")])
    numbers = [float(cell) for cell in cells]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a number is not finite")
    return numbers


def _rows(sequence: Path, frames: dict[int, Path]) -> Iterator[Row]:
    """The boxes that lie in the picture, clipped to it. Frames may be missing."""
    labels = sequence / "gt/gt.txt"
    size = open_image(next(iter(frames.values()))).size
    lines = labels.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    if not any(lines):
        raise LabelError(f"{labels}: the file is empty")
    for number, line in enumerate(lines, 1):
        try:
            if not (numbers := _numbers(line)):
                continue
            frame, track, x, y, width, height, *rest = numbers
            if not (width > 0 and height > 0):
                raise ValueError("the box has no area")
            # MOT16 rows end in flag, class, visibility; MOT15 rows in flag and a 3-D position.
            kind, visibility = rest[1:] if len(rest) == 3 else (PEDESTRIAN, 1.0)
            box = clip(corners(x, y, width, height), *size)
            row = Row(int(frame), int(track), box, rest[:1] != [0], int(kind), visibility)
        except ValueError as error:
            expected = "expected frame,id,x,y,width,height,..."
            raise LabelError(f"{labels}, line {number}: {error} ({expected})") from error
        if row.frame in frames and has_area(row.box):
            yield row


def load(root: Path) -> Dataset:
    """One sequence, or a folder of them."""
    sequences = [path.parent for path in sorted([*root.glob("img1"), *root.glob("*/img1")])]
    scenes: list[LabelledScene] = []
    for sequence in sequences:
        frames = _frames(sequence)
        by_frame = {
            number: LabelledScene(path, camera=sequence.name) for number, path in frames.items()
        }
        for row in _rows(sequence, frames):
            is_person = row.kind in OTHER_PEOPLE or (row.kind == PEDESTRIAN and row.counted)
            if is_person and row.visibility >= MIN_VISIBILITY:
                identity = f"{sequence.name}/{row.track}" if row.track >= 0 else None
                by_frame[row.frame].people.append(Person(row.box, identity, row.visibility))
            elif row.kind in {PEDESTRIAN, *OTHER_PEOPLE, *LOOK_ALIKES}:
                by_frame[row.frame].ignored.append(row.box)
        scenes += by_frame.values()
    return Dataset(scenes)


def load_test(sequence: Path) -> tuple[list[LabelledScene], list[Query]]:
    """The footage protocol: see docs/evaluation.md."""
    frames = _frames(sequence)
    scenes = {number: LabelledScene(path) for number, path in frames.items()}
    tracks: dict[int, dict[int, Row]] = {}
    for row in _rows(sequence, frames):
        if row.counted and row.kind == PEDESTRIAN and row.visibility >= 0.5:
            scenes[row.frame].people.append(Person(row.box, str(row.track), row.visibility))
            tracks.setdefault(row.track, {})[row.frame] = row
        elif row.kind in {PEDESTRIAN, *OTHER_PEOPLE}:
            scenes[row.frame].ignored.append(row.box)
    queries = []
    for track, rows in tracks.items():
        for row in rows.values():
            if row.frame % 50 != 1 or row.box[3] - row.box[1] < 60 or row.visibility < 0.8:
                continue
            # A person who leaves and returns gets a new id, so only the track's span is searched.
            gallery = [
                (path, rows[number].box if number in rows else None)
                for number, path in frames.items()
                if min(rows) <= number <= max(rows) and abs(number - row.frame) > 50
            ]
            if any(box for _, box in gallery):
                queries.append(Query(Crop(frames[row.frame], str(track), box=row.box), gallery))
    return list(scenes.values()), queries
