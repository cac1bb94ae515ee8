from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch
from pytest import approx

from training.batches import BatchSource, draw_crops
from training.config import load_recipe
from training.corpus import MOST_FROM_SCENES, Corpus
from training.datasets.records import Crop, Dataset, LabelledScene, Person
from training.lessons import Lessons

PEOPLE = 40


@pytest.fixture
def lessons(monkeypatch):
    """Of people on two cameras, by a teacher that mostly saw the camera. Networks are arrays."""
    crops = [Crop(Path(f"{p}-{c}"), str(p), str(c)) for p in range(PEOPLE) for c in range(2)]
    people, cameras = np.split(np.random.default_rng(0).normal(size=(PEOPLE + 2, 512)), [PEOPLE])
    monkeypatch.setattr("training.lessons.embed_crops", lambda network, _: network)
    corpus = Corpus()
    corpus.add(Dataset(crops=crops), "site", 1, 0)
    return Lessons([(people[:, None] + 3 * cameras).reshape(-1, 512)], corpus)


def test_lessons_tell_people_apart_and_not_cameras(lessons):
    with torch.autocast("cpu", torch.bfloat16):
        centres = lessons.fit(np.eye(2 * PEOPLE, 512))
    first, second = lessons.table[::2], lessons.table[1::2]
    assert (first * second).sum(1) == approx(1, abs=1e-4)
    assert (first @ first.T - torch.eye(PEOPLE)).max() < 0.2
    assert (centres * first).sum(1) == approx(1, abs=1e-4)


def test_a_student_keeps_in_a_new_run_what_it_learned_in_the_last(lessons):
    lessons.fit(np.eye(2 * PEOPLE, 512))
    learned = lessons.table.clone()
    lessons.fit(learned.numpy())
    torch.testing.assert_close(lessons.table, learned)


def test_people_are_drawn_with_those_of_their_own_data_set_who_look_like_them(monkeypatch):
    monkeypatch.setattr("training.lessons.LOOKALIKES", 1)
    corpus = Corpus()
    for site in "ab":
        corpus.add(Dataset(crops=[Crop(Path(f"{site}{p}"), str(p)) for p in range(4)]), site, 1, 0)
    lessons = Lessons([], corpus)
    lessons.table[:, :2] = torch.tensor([[1, 0], [0, 1], [1, 0.2], [0.2, 1]] * 2)
    likest = lessons.lookalikes()
    assert likest == [[2], [3], [0], [1], [6], [7], [4], [5]]
    recipe = load_recipe("self-taught", ["batches.identities=5"])
    groups = BatchSource(corpus, recipe, lookalikes=likest)._named_groups(Random(0))
    drawn = [corpus.number(group[0].identity) for group in groups]
    assert len(drawn) == 5
    assert [likest[drawn[0]], likest[drawn[2]]] == [[drawn[1]], [drawn[3]]]


@pytest.mark.parametrize("seed", range(5))
def test_a_person_is_drawn_from_each_of_their_cameras_before_any_twice(seed):
    crops = [Crop(Path(str(n)), "ann", camera) for n, camera in enumerate("aaaaaab")]
    assert {crop.camera for crop in draw_crops(crops, 2, Random(seed))} == {"a", "b"}
    assert len(many := draw_crops(crops, 9, Random(seed))) == 9
    assert set(many) == set(crops)


def test_a_long_track_gives_a_few_crops_from_all_of_its_length():
    scenes = [LabelledScene(Path(str(n)), [Person((0, 0, 30, 80), "ann")]) for n in range(500)]
    corpus = Corpus()
    corpus.add(Dataset(scenes), "site", 1, 0)
    frames = [int(crop.path.name) for crop in corpus.rows]
    assert len(frames) == MOST_FROM_SCENES
    assert (min(frames), max(frames)) == (0, 480)
