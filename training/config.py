"""A training recipe: typed TOML. docs/training.md explains each key."""

import tomllib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from model.config import PRESETS, ModelConfig
from training.datasets import Format

RECIPES = Path(__file__).parent / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Source(Section):
    format: Format
    path: Path
    images: Path | None = None
    weight: PositiveFloat = 1.0


class Batches(Section):
    scenes: NonNegativeInt = 12
    mosaic: NonNegativeInt = 640  # the side of a training canvas; 0 trains on whole scenes
    identities: NonNegativeInt = 64
    crops_each: PositiveInt = 4
    augment: Share = 1.0
    holdout: Share = 0.05
    workers: NonNegativeInt = 8


class Detection(Section):
    candidates: PositiveInt = 2000
    proposals: PositiveInt = 200
    rois: PositiveInt = 64
    positive_share: Share = 0.25
    hard_negatives: Share = 0.5
    rpn_weight: NonNegativeFloat = 1.0
    box_weight: NonNegativeFloat = 1.0
    class_weight: NonNegativeFloat = 1.0


class Identity(Section):
    token_exchange: bool = True
    queue: NonNegativeInt = 500
    momentum: Share = 0.5
    oim_weight: NonNegativeFloat = 0.5
    oim_scale: PositiveFloat = 30.0
    class_weight: NonNegativeFloat = 0.5
    class_scale: PositiveFloat = 20.0
    label_smoothing: Share = 0.1
    triplet_weight: NonNegativeFloat = 1.0


class HighFrequency(Section):
    stages: list[Literal[2, 3]] = [2, 3]
    weight: NonNegativeFloat = 0.1
    scale: PositiveFloat = 30.0
    tokens: Annotated[float, Field(ge=1 / 128, le=1)] = 0.3
    enhance: bool = True
    quantisation_step: PositiveFloat = 15.0
    drop_low_band: bool = True


class Companion(Section):
    start: str = "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"
    alone: bool = False  # leave the rest of the network as it is
    rate: PositiveFloat = 4e-4
    scale: PositiveFloat = 16.0


class Schedule(Section):
    steps: NonNegativeInt = 6000
    minutes: PositiveFloat | None = None
    optimizer: Literal["adamw", "sgd"] = "adamw"
    rate: PositiveFloat = 6e-4
    backbone_rate: PositiveFloat = 1e-4
    weight_decay: NonNegativeFloat = 0.05
    warmup: Share = 0.05
    drop_at: Share | None = None  # cut the rate to a tenth here, in place of a cosine decay
    clip: PositiveFloat = 10.0
    frozen_layers: Annotated[int, Field(ge=0, le=3)] = 1
    frozen_norms: bool = False
    average: Share = 0.99
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    checkpoint_minutes: NonNegativeFloat = 5.0


class Recipe(Section):
    start: str = "hub:facebook/detr-resnet-50"
    seed: int = 0
    model: ModelConfig = PRESETS["serving"]
    data: Annotated[list[Source], Field(min_length=1)]
    batches: Batches = Batches()
    detection: Detection = Detection()
    identity: Identity = Identity()
    high_frequency: HighFrequency = HighFrequency()
    companion: Companion = Companion()
    schedule: Schedule = Schedule()

    @field_validator("model", mode="before")
    @classmethod
    def _fill_from_preset(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        fields = dict(value)
        if (preset := fields.pop("preset", "serving")) not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}")
        return asdict(PRESETS[preset]) | fields

    @model_validator(mode="after")
    def _check_companion(self) -> Self:
        if self.companion.alone and not self.model.has_companion:
            raise ValueError("companion.alone needs model.companion and model.second_look")
        if self.companion.alone and self.batches.scenes:
            raise ValueError("companion.alone trains on crops, so batches.scenes must be 0")
        return self


def _override(tree: dict[str, Any], setting: str) -> None:
    try:
        change = tomllib.loads(setting)
    except tomllib.TOMLDecodeError as error:
        example = "such as schedule.steps=100 or 'model.mixer=\"attention\"'"
        raise ValueError(f"--set {setting}: expected a line of TOML, {example}") from error
    for key, value in change.items():
        tree[key] = tree.get(key, {}) | value if isinstance(value, dict) else value


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a TOML file, or the built-in recipe of that name."""
    built_in = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
    path = built_in.get(name, Path(name))
    if not path.is_file():
        raise ValueError(f"{name} is neither a file nor one of: {', '.join(built_in)}")
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{path}: {error}") from error
    for setting in overrides:
        _override(tree, setting)
    try:
        return Recipe.model_validate(tree)
    except ValidationError as error:
        unknown = {"extra_forbidden", "unexpected_keyword_argument"}
        problems = (
            f"{path}: {'.'.join(map(str, e['loc'])) or 'recipe'}: "
            + ("no such key" if e["type"] in unknown else e["msg"])
            for e in error.errors()
        )
        raise ValueError("\n".join(problems)) from error
