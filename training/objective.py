"""One training step's forward pass: the cascade on scenes, the crop path, and every loss."""

from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torchvision.ops import clip_boxes_to_image, nms, remove_small_boxes

from model import rpn
from model.boxes import columns_first, decode, encode, roi_align
from model.network import HAMW
from training.batches import Batch, Targets
from training.config import Recipe
from training.losses.detection import DetectionLoss, detection_loss, match, sample
from training.losses.reid import CompanionLoss, ReidLoss, Sightings

STAGE_IOUS = (0.5, 0.6, 0.7)
RPN_IOUS, RPN_ANCHORS, RPN_NMS = (0.3, 0.7), 256, 0.7


class Step(NamedTuple):
    losses: dict[str, Tensor]
    figures: dict[str, Tensor]
    sightings: dict[str, Sightings]


class Sampled(NamedTuple):
    """The boxes of one scene that a step learns from, positives first."""

    boxes: Tensor
    positive: Tensor
    wanted: Tensor  # for each positive, the deltas to its true box
    identities: Tensor  # of each positive


def _sampled(
    boxes: Tensor, matches: Tensor, targets: Targets, weights: tuple[float, float]
) -> Sampled:
    positive = matches >= 0
    truth = matches[positive]
    wanted = encode(boxes[positive], targets.boxes[truth], weights)
    return Sampled(boxes, positive, wanted, targets.identities[truth])


def _loss(logits: Tensor, deltas: Tensor, scenes: list[Sampled], beta: float) -> DetectionLoss:
    positive = torch.cat([scene.positive for scene in scenes])
    return detection_loss(logits, deltas, positive, torch.cat([s.wanted for s in scenes]), beta)


def _pool(maps: Tensor, boxes: list[Tensor]) -> list[Tensor]:
    """The RoIs of each scene that has any."""
    scenes = zip(columns_first(maps).split(1), boxes, strict=True)
    return [roi_align(scene, found[None]) for scene, found in scenes if len(found)]


class Objective(nn.Module):
    def __init__(self, network: HAMW, identities: int, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.settings = network, recipe.detection
        self.exchange = recipe.identity.token_exchange
        self.trains_cascade = not recipe.companion.alone
        self.reid = nn.ModuleDict()
        for number in (2, 3) if self.trains_cascade else ():
            high_frequency = number in recipe.high_frequency.stages
            self.reid[f"stage{number}"] = ReidLoss(identities, recipe, high_frequency)
        if network.companion:
            self.reid["companion"] = CompanionLoss(identities, recipe)

    def remember(self, sightings: dict[str, Sightings]) -> None:
        for name, seen in sightings.items():
            cast(ReidLoss | CompanionLoss, self.reid[name]).remember(seen)

    def forward(self, batch: Batch) -> Step:
        step = Step({}, {}, {})
        if self.trains_cascade:
            self._cascade(batch, step)
        if self.network.companion and len(batch.crops):
            embeddings = self.network.companion(batch.crops)
            losses, step.sightings["companion"] = self.reid["companion"](
                embeddings, batch.identities
            )
            step.losses.update({f"companion/{key}": value for key, value in losses.items()})
        return step

    def _cascade(self, batch: Batch, step: Step) -> None:
        size = batch.scenes.shape[1:3]
        features = self.network.backbone(batch.scenes)[-1] if len(batch.scenes) else None
        crops = [self.network.backbone(batch.crops)[-1]] if len(batch.crops) else []
        boxes = [] if features is None else self._propose(features, batch, step)

        for number, (stage, iou) in enumerate(zip(self.network.stages, STAGE_IOUS, strict=True), 1):
            name = f"stage{number}"
            scenes = [
                self._sample_rois(
                    clip_boxes_to_image(found, size), targets, iou, stage.delta_weights
                )
                for found, targets in zip(boxes, batch.targets, strict=True)
            ]
            rois = (
                []
                if features is None
                else _pool(stage.project(features), [s.boxes for s in scenes])
            )
            count = sum(map(len, rois))
            rois += [stage.project(maps) for maps in crops if stage.embeds]
            if not rois:
                continue
            output = stage(torch.cat(rois), self.exchange and stage.embeds)

            if scenes:
                loss = _loss(output.logits[:count], output.deltas[:count], scenes, beta=1.0)
                step.losses[f"{name}/class"] = self.settings.class_weight * loss.classes
                step.losses[f"{name}/box"] = self.settings.box_weight * loss.boxes
                deltas = output.deltas[:count].detach().split([len(s.boxes) for s in scenes])
                boxes = [
                    decode(s.boxes, d, stage.delta_weights)
                    for s, d in zip(scenes, deltas, strict=True)
                ]

            if stage.embeds:
                every_crop = torch.ones_like(batch.identities, dtype=torch.bool)
                people = torch.cat([*(s.positive for s in scenes), every_crop])
                labels = torch.cat([*(s.identities for s in scenes), batch.identities])
                with torch.no_grad():  # HFQE needs the RoIs from before the stage's projection
                    maps = (
                        []
                        if features is None
                        else _pool(features, [s.boxes[s.positive] for s in scenes])
                    )
                    unprojected = torch.cat(maps + crops) if len(labels) else labels
                losses, figures, step.sightings[name] = self.reid[name](
                    stage, unprojected, output.tokens[people], output.embeddings[people], labels
                )
                step.losses.update({f"{name}/{key}": value for key, value in losses.items()})
                step.figures.update({f"{name}/{key}": value for key, value in figures.items()})

    def _propose(self, features: Tensor, batch: Batch, step: Step) -> list[Tensor]:
        settings = self.settings
        logits, deltas, anchors = self.network.rpn(features)
        proposals, scenes, chosen = [], [], []
        for index, targets in enumerate(batch.targets):
            scores = logits[index].detach()
            matches = match(anchors, targets, *RPN_IOUS, rescue=True)
            picked = sample(matches, RPN_ANCHORS, 0.5, scores, settings.hard_negatives)
            scenes.append(_sampled(anchors[picked], matches[picked], targets, rpn.DELTA_WEIGHTS))
            chosen.append(picked + index * len(anchors))

            scores, best = scores.topk(min(settings.candidates, len(scores)))
            boxes = decode(anchors[best], deltas[index, best].detach(), rpn.DELTA_WEIGHTS)
            proposals.append(boxes[nms(boxes, scores, RPN_NMS)[: settings.proposals]])
        rows = torch.cat(chosen)
        loss = _loss(logits.flatten()[rows], deltas.flatten(0, 1)[rows], scenes, beta=1 / 9)
        step.losses["rpn/class"] = settings.rpn_weight * loss.classes
        step.losses["rpn/box"] = settings.rpn_weight * loss.boxes
        return proposals

    def _sample_rois(
        self, boxes: Tensor, targets: Targets, iou: float, weights: tuple[float, float]
    ) -> Sampled:
        boxes = torch.cat([boxes[remove_small_boxes(boxes, 1)], targets.boxes])
        matches = match(boxes, targets, iou, iou)
        picked = sample(matches, self.settings.rois, self.settings.positive_share)
        return _sampled(boxes[picked], matches[picked], targets, weights)
