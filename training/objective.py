"""One training step's forward pass: the cascade on scenes, the crop path, and every loss."""

from collections.abc import Iterable
from typing import NamedTuple, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model.network import HAMW
from training import looks
from training.batches import Batch
from training.cascade import run_cascade
from training.config import Recipe
from training.corpus import Corpus
from training.lessons import Lessons
from training.losses.distillation import CropTeachers, SceneTeacher, imitation_losses
from training.losses.reid import ReidLoss, Sightings, Views
from training.start import Teachers


class Step(NamedTuple):
    losses: dict[str, Tensor]
    figures: dict[str, Tensor]
    sightings: dict[str, Sightings]


class Objective(nn.Module):
    def __init__(self, network: HAMW, corpus: Corpus, recipe: Recipe, teachers: Teachers) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe
        self.reid, identities = nn.ModuleDict(), len(corpus.numbers)
        for number, stage in enumerate(network.embedding_stages, 2):
            high_frequency = number in recipe.high_frequency.stages
            self.reid[f"stage{number}"] = ReidLoss(stage, identities, recipe, high_frequency)
        self.crop_teachers: CropTeachers | Lessons | None = None
        if teachers.crops and recipe.teachers.once:
            self.crop_teachers = Lessons(teachers.crops, corpus)
        elif teachers.crops:
            self.crop_teachers = CropTeachers(teachers.crops)
        self.scene_teacher = teachers.scenes and SceneTeacher(teachers.scenes)

    def consult_teachers(self, student: HAMW, batches: Iterable[Batch]) -> None:
        """Before a run's first step. `student` is the network, in eval mode."""
        if isinstance(self.crop_teachers, Lessons):
            halves = self.crop_teachers.fit(student).chunk(2, 1)
            for loss, centres in zip(self.reid.values(), halves, strict=True):
                cast(ReidLoss, loss).begin_at(centres)
        elif self.crop_teachers:
            self.crop_teachers.fit(map(self._changed_crops, batches))

    def remember(self, sightings: dict[str, Sightings]) -> None:
        for name, seen in sightings.items():
            cast(ReidLoss, self.reid[name]).remember(seen)

    def _changed_crops(self, batch: Batch) -> Tensor:
        settings = self.recipe.batches
        crops = looks.new_outfits(batch.crops.float(), batch.invented)
        return looks.other_camera(crops, settings.augment)

    def forward(self, batch: Batch) -> Step:
        step = Step({}, {}, {})
        sources = [
            source(batch, step)
            for source, images in ((self._scenes, batch.scenes), (self._crops, batch.crops))
            if len(images)
        ]
        for number, stage in enumerate(self.network.embedding_stages, 2):
            found = [views[number] for views in sources if number in views]
            if any(len(views.labels) for views in found):
                name, views = f"stage{number}", Views(*map(torch.cat, zip(*found, strict=True)))
                losses, figures, step.sightings[name] = self.reid[name](stage, views)
                step.losses.update({f"{name}/{key}": value for key, value in losses.items()})
                step.figures.update({f"{name}/{key}": value for key, value in figures.items()})
        return step

    def _scenes(self, batch: Batch, step: Step) -> dict[int, Views]:
        scenes = looks.other_camera(batch.scenes.float(), self.recipe.batches.augment)
        maps = self.network.backbone(scenes)
        size = scenes.shape[1], scenes.shape[2]
        output = run_cascade(self.network, maps, size, batch.targets, self.recipe)
        step.losses.update(output.losses)
        if self.scene_teacher:
            weight = self.recipe.teachers.scene_weight
            step.losses["teacher/maps"] = weight * self.scene_teacher(scenes, maps)
        return output.people

    def _crops(self, batch: Batch, step: Step) -> dict[int, Views]:
        crops = self._changed_crops(batch)
        rois, named = self.network.crop_rois(crops), slice(len(batch.identities))
        people, halves = {}, []
        for number, stage in enumerate(self.network.embedding_stages, 2):
            output = stage(stage.project(rois), self.recipe.identity.token_exchange)
            people[number] = Views(
                rois[named], output.tokens[named], output.embeddings[named], batch.identities
            )
            halves.append(output.embeddings)
        if teachers := self.crop_teachers:
            weight = self.recipe.teachers.crop_weight
            wanted = (
                teachers.table[batch.rows] if isinstance(teachers, Lessons) else teachers(crops)
            )
            losses = imitation_losses(F.normalize(torch.cat(halves, 1)), wanted)
            step.losses.update({f"teacher/{key}": weight * value for key, value in losses.items()})
        return people
