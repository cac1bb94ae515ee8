"""What goes into the gallery and what comes out. Times are aware datetimes."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Box = tuple[float, float, float, float]
Vectors = NDArray[np.float32]
Metadata = Mapping[str, str | int | float | bool]
EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def to_microseconds(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def from_microseconds(count: int) -> datetime:
    return EPOCH + count * MICROSECOND


def fingerprint(value: Any) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:16]


class GalleryError(ValueError):
    """A gallery that cannot be opened as it is. The message says what to do."""


class NotFound(LookupError):
    pass


class DiskFull(Exception):
    def __init__(self) -> None:
        super().__init__("the gallery's disk is full; nothing was changed")


class Unavailable(ConnectionError):
    """A server that holds part of the gallery does not answer. The call may be repeated."""

    def __init__(self, store: str) -> None:
        super().__init__(f"the {store} does not answer; try again")


class LeaseLost(Exception):
    """The video was cancelled or erased, or another worker has taken it over."""


@dataclass(frozen=True)
class Source:
    """Where scenes come from. Filters select sources, so an index needs only their numbers."""

    collection: str = "default"
    camera: str | None = None
    metadata: Metadata = field(default_factory=dict)


@dataclass(frozen=True)
class Filter:
    """Every part that is set must hold. A scene without a time lies in no time range."""

    collection: str | None = None
    camera: str | None = None
    metadata: Metadata = field(default_factory=dict)
    since: datetime | None = None  # inclusive
    until: datetime | None = None  # inclusive

    @property
    def names_sources(self) -> bool:
        return self.collection is not None or self.camera is not None or bool(self.metadata)


def scene_digest(content: bytes, source: Source, captured_at: datetime | None) -> bytes:
    """Equal for a scene that is sent again: the same bytes, collection, camera and time."""
    place = [source.collection, source.camera, captured_at and to_microseconds(captured_at)]
    digest = hashlib.sha256(json.dumps(place).encode())
    digest.update(content)
    return digest.digest()


class Lease(NamedTuple):
    """A worker's right to index a video."""

    video_id: int
    token: str
    length: timedelta


@dataclass(frozen=True)
class NewScene:
    digest: bytes
    name: str
    source: Source
    captured_at: datetime | None
    size: tuple[int, int]  # width, height
    image: bytes
    boxes: Sequence[Box]
    scores: Sequence[float]
    embeddings: Vectors  # of unit length
    lease: Lease | None = None  # for a video's frame, with its offset in seconds
    offset: float | None = None


@dataclass(frozen=True)
class Person:
    id: int
    box: Box
    score: float
    appearance_id: int


@dataclass(frozen=True)
class Scene:
    id: int
    name: str
    width: int
    height: int
    collection: str
    camera: str | None
    metadata: Metadata
    captured_at: datetime | None
    added_at: datetime
    video_id: int | None
    offset: float | None
    persons: list[Person]


@dataclass(frozen=True)
class Appearance:
    """One pass of one person through a camera's view."""

    detections: int
    first_at: datetime | None
    last_at: datetime | None
    first_offset: float | None
    last_offset: float | None


@dataclass(frozen=True)
class Match:
    person_id: int
    scene_id: int
    scene_name: str
    box: Box
    similarity: float
    collection: str
    camera: str | None
    captured_at: datetime | None
    video_id: int | None
    offset: float | None
    appearance_id: int
    appearance: Appearance | None = None  # only when matches are grouped


@dataclass(frozen=True)
class Found:
    matches: list[Match]
    searched: int  # how many people passed the filter


@dataclass(frozen=True)
class SourceSummary:
    collection: str
    camera: str | None
    scenes: int
    first: datetime | None
    last: datetime | None


VideoState = Literal["queued", "running", "done", "cancelled", "failed"]


@dataclass(frozen=True)
class NewVideo:
    name: str
    source: Source
    captured_at: datetime | None  # of its first frame
    rate: float  # frames to sample a second
    duration: float | None


@dataclass(frozen=True)
class Video:
    id: int
    name: str
    collection: str
    camera: str | None
    metadata: Metadata
    captured_at: datetime | None
    rate: float
    duration: float | None
    position: float | None  # the offset up to which it is indexed
    scenes: int
    state: VideoState
    detail: str | None  # why it failed, or has to wait
