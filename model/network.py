"""HAMW, as the three steps that a search is made of: propose, refine and embed."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model import rpn
from model.backbone import CHANNELS, Backbone
from model.boxes import columns_first, decode, roi_align
from model.companion import WIDTH, Companion
from model.config import ModelConfig
from model.stage import EMBEDDING, Stage

DIMENSIONS = 2 * EMBEDDING


class HAMW(nn.Module):
    """Images are RGB bytes, (B, H, W, 3). Boxes are (x1, y1, x2, y2) in their pixels.

    No step has a shape that depends on the data: choosing which boxes go on to the next stage is
    left to the caller.
    """

    axes: Tensor  # the principal axes of the stages' embeddings, which make room for the companion

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.backbone = Backbone(config.blocks, config.feature_gain)
        self.rpn = rpn.RPN(CHANNELS[-1], config)
        self.stage1, self.stage2, self.stage3 = (Stage(n, CHANNELS[-1], config) for n in (1, 2, 3))
        self.companion = Companion() if config.has_companion else None
        if self.companion:
            self.register_buffer("axes", torch.eye(DIMENSIONS - WIDTH, DIMENSIONS))

    @property
    def stages(self) -> tuple[Stage, Stage, Stage]:
        return self.stage1, self.stage2, self.stage3

    def propose(self, images: Tensor) -> tuple[Tensor, ...]:
        """Each anchor's score (B, A) and box (B, A, 4), then one map for each stage."""
        features = self.backbone(images)[-1]
        logits, deltas, anchors = self.rpn(features)
        maps = (columns_first(stage.project(features)) for stage in self.stages)
        return logits.sigmoid(), decode(anchors, deltas, rpn.DELTA_WEIGHTS), *maps

    def refine(self, index: int, maps: Tensor, boxes: Tensor) -> tuple[Tensor, ...]:
        """One stage on boxes (B, R, 4): scores, better boxes and, after stage 1, embeddings."""
        stage = self.stages[index]
        output = stage(roi_align(maps, boxes))
        shape = boxes.shape[:2]
        scores = output.logits.sigmoid().reshape(shape)
        refined = decode(boxes, output.deltas.reshape(boxes.shape), stage.delta_weights)
        if not stage.embeds:
            return scores, refined
        return scores, refined, output.embeddings.reshape(*shape, -1)

    def embed_by_stages(self, crops: Tensor) -> Tensor:
        """(N, 256, 128, 3) to unit vectors (N, 512). A crop's map is one RoI."""
        features = self.backbone(crops)[-1]
        halves = [stage(stage.project(features)).embeddings for stage in self.stages[1:]]
        return F.normalize(torch.cat(halves, 1))

    def embed(self, crops: Tensor) -> Tensor:
        """The crop path: unit vectors (N, 512). Each part weighs as much as it has numbers."""
        whole = self.embed_by_stages(crops)
        if not self.companion:
            return whole
        narrowed = F.normalize(F.linear(whole.to(self.axes.dtype), self.axes).float())
        parts = (narrowed, self.companion(crops))
        return torch.cat([part * (part.shape[1] / DIMENSIONS) ** 0.5 for part in parts], 1)
