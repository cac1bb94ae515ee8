from pathlib import Path

import numpy as np
import torch
from pytest import approx

from training.corpus import MOST_FROM_SCENES, Corpus
from training.datasets.records import Crop, Dataset, LabelledScene, Person
from training.lessons import Lessons

PEOPLE = 40


def test_lessons_tell_people_apart_where_the_teacher_mostly_saw_the_camera(monkeypatch):
    crops = [Crop(Path(f"{p}-{c}"), str(p), str(c)) for p in range(PEOPLE) for c in range(2)]
    people, cameras = np.split(np.random.default_rng(0).normal(size=(PEOPLE + 2, 512)), [PEOPLE])
    seen = (people[:, None] + 3 * cameras).reshape(-1, 512).astype(np.float32)
    monkeypatch.setattr("training.lessons.embed_crops", lambda *_: seen)
    corpus = Corpus()
    corpus.add(Dataset(crops=crops), "site", 1, 0)
    lessons = Lessons(["a teacher"], corpus)
    centres = lessons.fit()
    first, second = lessons.table[::2], lessons.table[1::2]
    assert (first * second).sum(1) == approx(1, abs=1e-4)
    assert (first @ first.T - torch.eye(PEOPLE)).max() < 0.2
    assert (centres * first).sum(1) == approx(1, abs=1e-4)


def test_a_long_track_gives_a_few_crops_from_all_of_its_length():
    scenes = [LabelledScene(Path(str(n)), [Person((0, 0, 30, 80), "ann")]) for n in range(500)]
    corpus = Corpus()
    corpus.add(Dataset(scenes), "site", 1, 0)
    frames = [int(crop.path.name) for crop in corpus.rows]
    assert len(frames) == MOST_FROM_SCENES
    assert (min(frames), max(frames)) == (0, 480)
