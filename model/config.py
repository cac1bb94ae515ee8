"""What a HAMW network is made of, and the presets.

A weights file holds its configuration. The defaults here are for files that lack a key, so they
never change.
"""

from dataclasses import dataclass, replace
from typing import Literal

ROI_SIZE = (16, 8)  # height, width: a person's shape, and it halves three times
NO_OTHER_KEYS = {"extra": "forbid"}


@dataclass(frozen=True)
class StageConfig:
    __pydantic_config__ = NO_OTHER_KEYS

    reduced: int = 512  # the channels of a RoI, over both branches
    tokens: int = 128  # the width of each branch's encoder
    grown: int = 2048
    cells: tuple[int, int] = (1, 1)  # the grid that the grown map is max-pooled to
    hidden: int = 0  # the width of a layer between that and the box, if there is one


@dataclass(frozen=True)
class CropConfig:
    """A vision transformer under stages 2 and 3 of its own. It embeds and does not detect."""

    __pydantic_config__ = NO_OTHER_KEYS

    width: int = 384
    layers: int = 12
    patch: int = 14
    grid: tuple[int, int] = (16, 7)  # rows and columns of patches
    class_token: bool = True
    stages: StageConfig = StageConfig(reduced=256, tokens=32, grown=384)


@dataclass(frozen=True)
class ModelConfig:
    __pydantic_config__ = NO_OTHER_KEYS

    backbone: Literal["resnet50", "pyramid50"] = "resnet50"
    blocks: tuple[int, ...] = (3, 4, 6)
    # Of a pruned pyramid50: the stem's channels, then for each layer those between its blocks and
    # the two counts inside each block.
    widths: tuple[tuple[int, ...], ...] = ()
    feature_gain: float = 8.0  # for a ResNet-50 from COCO, whose features are small (mean 0.03)
    # Width and height on the finest map. They double with each coarser one.
    anchors: tuple[tuple[float, float], ...] = tuple(
        (round(aspect * height, 1), height)
        for height in (32, 48, 72, 108, 162, 243, 364, 546)
        for aspect in (0.4, 0.8)
    )
    rpn_width: int = 256
    stages: StageConfig = StageConfig()
    mixer: Literal["wave", "attention"] = "wave"
    norm_aware: bool = False  # COAT's embedding: a bypass, and the length as the person logit
    second_look: bool = True  # embed each detection from its own crop, not from the scene's map
    crops: CropConfig | None = None  # with a second look: a network of its own for that
    companion: bool = False  # in weights of hamw 0.1: see model/companion.py

    # How scenes are searched. A stage drops boxes that score under its floor, then applies NMS.
    scene_size: tuple[int, int] = (960, 960)  # limits on the short and the long side
    enlarge: bool = False
    closer_look: bool = True
    proposal_floor: float = 0.3
    proposal_nms: float = 0.5
    proposal_limit: int | None = None
    stage_floors: tuple[float, float, float] = (0.2, 0.2, 0.3)
    stage_nms: tuple[float, float, float] = (0.5, 0.5, 0.5)
    average_scores: bool = False  # a box scores the mean of its proposal and its stages so far

    @property
    def crop_network(self) -> CropConfig | None:
        return self.crops if self.second_look else None

    @property
    def crop_size(self) -> tuple[int, int]:
        """Height and width."""
        if crops := self.crop_network:
            return crops.grid[0] * crops.patch, crops.grid[1] * crops.patch
        return 256, 128  # one RoI at stride 16


PRESETS = {
    "serving": ModelConfig(
        backbone="pyramid50",
        anchors=((20, 48),),
        rpn_width=96,
        stages=StageConfig(reduced=64, tokens=32, grown=64, cells=(8, 4), hidden=192),
        crops=CropConfig(grid=(12, 5)),
        scene_size=(1152, 1152),
        proposal_floor=0.1,
        proposal_nms=0.65,
        stage_floors=(0.15, 0.2, 0.35),
        stage_nms=(0.65, 0.6, 0.55),
        average_scores=True,
    ),
    "paper": ModelConfig(
        feature_gain=1.0,
        anchors=tuple(
            (round(size / ratio**0.5, 1), round(size * ratio**0.5, 1))
            for size in (32, 64, 128, 256, 512)
            for ratio in (0.5, 1, 2)
        ),
        rpn_width=1024,
        norm_aware=True,
        second_look=False,
        scene_size=(900, 1500),
        enlarge=True,
        closer_look=False,
        proposal_floor=0.0,
        proposal_nms=0.7,
        proposal_limit=300,
        stage_floors=(0.5, 0.5, 0.5),
        stage_nms=(0.4, 0.5, 0.6),
    ),
}
# Each 16 channels went to where they mended the most of pruning's error for their arithmetic.
PRESETS["shipped"] = replace(
    PRESETS["serving"],
    widths=(
        (48,),
        (112, 32, 32, 32, 32, 32, 48),
        (240, 48, 112, 32, 64, 64, 80, 80, 80),
        (464, 128, 192, 112, 160, 128, 144, 144, 128, 144, 112, 112, 112),
    ),
)
