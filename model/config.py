"""What a HAMW network is made of, and the two presets."""

from dataclasses import dataclass
from typing import Literal

STRIDE = 16
ROI_SIZE = (16, 8)  # height, width: a person's shape, and it halves three times
CROP_SIZE = (ROI_SIZE[0] * STRIDE, ROI_SIZE[1] * STRIDE)


@dataclass(frozen=True)
class ModelConfig:
    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    blocks: tuple[int, int, int] = (3, 4, 6)
    feature_gain: float = 8.0  # the COCO-trained backbone's features are small (mean 0.03)
    anchors: tuple[tuple[float, float], ...] = tuple(
        (round(aspect * height, 1), height)
        for height in (32, 48, 72, 108, 162, 243, 364, 546)
        for aspect in (0.4, 0.8)
    )
    rpn_width: int = 256
    mixer: Literal["wave", "attention"] = "wave"
    norm_aware: bool = False  # COAT's embedding: a bypass, and the length as the person logit
    second_look: bool = True  # embed each detection from its own crop, not from the scene's map
    companion: bool = False  # with a second look: a small transformer embeds each crop too

    # How scenes are searched. A stage drops boxes that score under its floor, then applies NMS.
    scene_size: tuple[int, int] = (960, 960)  # limits on the short and the long side
    enlarge: bool = False
    closer_look: bool = True
    proposal_floor: float = 0.3
    proposal_nms: float = 0.5
    proposal_limit: int | None = None
    stage_floors: tuple[float, float, float] = (0.2, 0.2, 0.3)
    stage_nms: tuple[float, float, float] = (0.5, 0.5, 0.5)

    @property
    def has_companion(self) -> bool:
        return self.companion and self.second_look


PRESETS = {
    "serving": ModelConfig(companion=True),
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
