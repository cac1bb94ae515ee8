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

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("recipes/*.toml"))}
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Source(Section):
    format: Format
    path: Path
    images: Path | None = None
    weight: PositiveFloat = 1.0
    holdout: Share | None = None  # in place of batches.holdout


class Batches(Section):
    scenes: NonNegativeInt = 12
    mosaic: NonNegativeInt = 480  # the side of a training canvas; 0 trains on whole scenes
    large_every: NonNegativeInt = 4  # steps between canvases of twice that side; 0 for never
    pasted: Share = 0.6  # of canvases get cut-out people, if the data has any
    identities: NonNegativeInt = 64
    crops_each: PositiveInt = 4
    lookalikes: NonNegativeInt = 0  # drawn with each identity, as `teachers.once` saw them
    strangers: NonNegativeInt = 0  # crops without a name, which only teachers can teach
    augment: Share = 1.0
    holdout: Share = 0.05
    workers: NonNegativeInt = 8


class Detection(Section):
    candidates: PositiveInt = 192
    proposals: PositiveInt = 40
    rois: PositiveInt = 32
    positive_share: Share = 0.5
    jitter: Share = 0.2  # how far the true boxes that join a stage's input are shaken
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


class TeacherFiles(Section):
    crops: list[Path] = []  # weights files, whose embeddings are learned
    crop_weight: NonNegativeFloat = 10.0
    once: bool = False  # they see each crop before training, and not each changed crop during it
    scenes: Path | None = None  # a weights file, whose maps are learned
    scene_weight: NonNegativeFloat = 4.0


class Schedule(Section):
    steps: NonNegativeInt = 6000
    minutes: PositiveFloat | None = None
    optimizer: Literal["adamw", "muon", "sgd"] = "adamw"
    rate: PositiveFloat = 6e-4
    backbone_rate: PositiveFloat = 1e-4
    layer_decay: Annotated[float, Field(gt=0, le=1)] = 1.0  # of the rate, for each earlier layer
    weight_decay: NonNegativeFloat = 0.05
    warmup: Share = 0.05
    drop_at: Share | None = None  # cut the rate to a tenth here, in place of a cosine decay
    clip: PositiveFloat = 10.0
    frozen_layers: Annotated[int, Field(ge=-1)] = 1  # after the stem; -1 trains the stem too
    frozen_norms: bool = False
    backbone_norms: bool = False  # train the scenes' backbone with batch norm; needs large batches
    compile: bool = False
    average: Share = 0.99
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    checkpoint_minutes: NonNegativeFloat = 5.0


def _merged(tree: Any, change: Any) -> Any:
    if not (isinstance(tree, dict) and isinstance(change, dict)):
        return change
    return tree | {key: _merged(tree.get(key), value) for key, value in change.items()}


class Recipe(Section):
    start: str | list[str] = ["hub:facebook/detr-resnet-50", "hub:facebook/dinov2-small"]
    seed: int = 0
    model: ModelConfig = PRESETS["serving"]
    data: Annotated[list[Source], Field(min_length=1)]
    batches: Batches = Batches()
    detection: Detection = Detection()
    identity: Identity = Identity()
    high_frequency: HighFrequency = HighFrequency()
    teachers: TeacherFiles = TeacherFiles()
    schedule: Schedule = Schedule()

    @model_validator(mode="after")
    def _lookalikes_are_known(self) -> Self:
        if self.batches.lookalikes and not (self.teachers.once and self.teachers.crops):
            raise ValueError("batches.lookalikes needs teachers.crops and teachers.once")
        return self

    @field_validator("model", mode="before")
    @classmethod
    def _fill_from_preset(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        fields = dict(value)
        if (preset := fields.pop("preset", "serving")) not in PRESETS:
            raise ValueError(f"preset must be one of {', '.join(PRESETS)}")
        return _merged(asdict(PRESETS[preset]), fields)


def _parsed(setting: str) -> dict[str, Any]:
    try:
        return tomllib.loads(setting)
    except tomllib.TOMLDecodeError as error:
        example = "such as schedule.steps=100 or 'model.mixer=\"attention\"'"
        raise ValueError(f"--set {setting}: expected a line of TOML, {example}") from error


def _read(path: Path) -> Any:
    """A recipe's keys, over those of the built-in recipe that it names as its `base`."""
    try:
        tree = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: it is not saved as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"{path}: {error}") from error
    if (base := tree.pop("base", None)) is None:
        return tree
    if str(base) not in BUILT_IN:
        raise ValueError(f"{path}: base must be one of: {', '.join(BUILT_IN)}")
    return _merged(_read(BUILT_IN[base]), tree)


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a TOML file, or the built-in recipe of that name."""
    path = BUILT_IN.get(name, Path(name))
    if not path.is_file():
        raise ValueError(f"{name} is neither a file nor one of: {', '.join(BUILT_IN)}")
    tree = _read(path)
    for setting in overrides:
        tree = _merged(tree, _parsed(setting))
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
