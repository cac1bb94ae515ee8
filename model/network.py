"""HAMW, as the three steps that a search is made of: propose, refine and embed."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from model import companion, rpn
from model.backbones import Backbone
from model.backbones.resnet import CutResNet50, PyramidResNet
from model.backbones.vit import ViT
from model.boxes import columns_first, decode, roi_align
from model.config import ROI_SIZE, CropConfig, ModelConfig
from model.stage import EMBEDDING, Stage

DIMENSIONS = 2 * EMBEDDING


def scene_backbone(config: ModelConfig) -> Backbone:
    if config.backbone == "resnet50":
        return CutResNet50(config.blocks, config.feature_gain)
    return PyramidResNet(config.blocks, config.widths)


class CropNetwork(nn.Module):
    def __init__(self, crops: CropConfig, config: ModelConfig) -> None:
        super().__init__()
        self.backbone = ViT(crops)
        self.stage2, self.stage3 = (
            Stage(n, self.backbone.channels, crops.stages, config, detects=False) for n in (2, 3)
        )


class HAMW(nn.Module):
    """Images are RGB bytes, (B, H, W, 3). Boxes are (x1, y1, x2, y2) in their pixels.

    No step has a shape that depends on the data: choosing which boxes go on to the next stage is
    left to the caller.
    """

    axes: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, crops = config, config.crop_network
        self.backbone = scene_backbone(config)
        channels = self.backbone.channels
        self.rpn = rpn.RPN(channels, self.backbone.strides, config)
        self.stage1, self.stage2, self.stage3 = (
            Stage(n, channels, config.stages, config, embeds=n > 1 and not crops) for n in (1, 2, 3)
        )
        self.crops = CropNetwork(crops, config) if crops else None
        has_companion = config.companion and config.second_look and not crops
        self.companion = companion.Companion() if has_companion else None
        if self.companion:
            self.register_buffer("axes", torch.eye(DIMENSIONS - companion.WIDTH, DIMENSIONS))

    @property
    def backbones(self) -> list[Backbone]:
        return [self.backbone, self.crops.backbone] if self.crops else [self.backbone]

    @property
    def stages(self) -> tuple[Stage, Stage, Stage]:
        return self.stage1, self.stage2, self.stage3

    @property
    def embedding_stages(self) -> tuple[Stage, Stage]:
        owner = self.crops or self
        return owner.stage2, owner.stage3

    def propose(self, images: Tensor) -> tuple[Tensor, ...]:
        """Each anchor's score (B, A) and box (B, A, 4), then one map for each stage."""
        features = self.backbone(images)
        logits, deltas, anchors = self.rpn(features)
        maps = (columns_first(stage.project(features[0])) for stage in self.stages)
        return logits.sigmoid(), decode(anchors, deltas, rpn.DELTA_WEIGHTS), *maps

    def refine(self, index: int, maps: Tensor, boxes: Tensor) -> tuple[Tensor, ...]:
        """One stage on boxes (B, R, 4): scores, better boxes and, if it embeds, embeddings."""
        stage = self.stages[index]
        output = stage(roi_align(maps, boxes, self.backbone.strides[0]))
        shape = boxes.shape[:2]
        scores = output.logits.sigmoid().reshape(shape)
        refined = decode(boxes, output.deltas.reshape(boxes.shape), stage.delta_weights)
        if not stage.embeds:
            return scores, refined
        return scores, refined, output.embeddings.reshape(*shape, -1)

    def crop_rois(self, crops: Tensor) -> Tensor:
        """Crops of `config.crop_size` to their maps, each the size of one RoI."""
        features: Tensor = (self.crops or self).backbone(crops)[0]
        if features.shape[2:] == ROI_SIZE:
            return features
        return F.interpolate(features, ROI_SIZE, mode="bilinear")

    def embed(self, crops: Tensor) -> Tensor:
        """The crop path: unit vectors (N, 512)."""
        rois = self.crop_rois(crops)
        halves = [stage(stage.project(rois)).embeddings for stage in self.embedding_stages]
        whole = F.normalize(torch.cat(halves, 1))
        return self.companion.join(whole, self.axes, crops) if self.companion else whole
