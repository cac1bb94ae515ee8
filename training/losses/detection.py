"""Which boxes a step learns from, and the loss on them."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torchvision.ops import box_area, box_iou

from training.batches import Targets

BACKGROUND, SKIPPED = -1, -2


def match(boxes: Tensor, targets: Targets, low: float, high: float, rescue: bool = False) -> Tensor:
    """For each box, the true box it overlaps by `high`; BACKGROUND under `low`; else SKIPPED.

    With `rescue`, each true box also takes the boxes that fit it best, however poorly.
    """
    matches = torch.full((len(boxes),), BACKGROUND, device=boxes.device)
    best = torch.zeros_like(boxes[:, 0])
    if len(targets.boxes):
        overlaps = box_iou(boxes, targets.boxes)
        best, nearest = overlaps.max(1)
        positive = best >= high
        if rescue:
            positive |= ((overlaps == overlaps.amax(0)) & (overlaps > 0)).any(1)
        matches[best >= low] = SKIPPED
        matches[positive] = nearest[positive]
    if len(targets.ignored):
        start = boxes[:, None, :2].maximum(targets.ignored[:, :2])
        end = boxes[:, None, 2:].minimum(targets.ignored[:, 2:])
        inside = (end - start).clamp(min=0).prod(2).amax(1) / box_area(boxes)
        matches[(matches == BACKGROUND) & (inside > 0.5) & (best < 0.3)] = SKIPPED
    return matches


def sample(
    matches: Tensor, count: int, share: float, scores: Tensor | None = None, hard: float = 0.0
) -> Tensor:
    """Indices of `count` boxes, at most `share` of them positive.

    The part `hard` of the negatives are those with the highest `scores`.
    """

    def shuffled(indices: Tensor) -> Tensor:
        return indices[torch.randperm(len(indices)).to(indices.device)]

    positives = shuffled((matches >= 0).nonzero()[:, 0])[: int(count * share)]
    negatives = (matches == BACKGROUND).nonzero()[:, 0]
    if scores is not None:
        negatives = negatives[scores[negatives].argsort(descending=True)]
    hardest = int((count - len(positives)) * hard)
    return torch.cat([positives, negatives[:hardest], shuffled(negatives[hardest:])])[:count]


class DetectionLoss(NamedTuple):
    classes: Tensor
    boxes: Tensor


def detection_loss(
    logits: Tensor, deltas: Tensor, positive: Tensor, wanted: Tensor, beta: float
) -> DetectionLoss:
    """Cross-entropy on all rows and smooth L1 on the positive ones, both over the row count.

    `wanted` holds the true deltas of the positive rows.
    """
    rows = max(len(logits), 1)
    classes = F.binary_cross_entropy_with_logits(logits, positive.float(), reduction="sum")
    boxes = F.smooth_l1_loss(deltas[positive], wanted, beta=beta, reduction="sum")
    return DetectionLoss(classes / rows, boxes / rows)
