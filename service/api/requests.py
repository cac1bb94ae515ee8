"""What clients send."""

import math
import re
from datetime import datetime, time
from typing import Annotated, Any, Literal, Self, cast

from fastapi import UploadFile
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    Json,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from gallery.records import Box, Conflict, Correction, Filter, Scene, Source, Video, fingerprint
from inference.media.times import YEARS
from service.api.fields import refuse_repeated_keys
from service.search.finding import Order, Question
from service.settings import Settings
from service.uploads import CONTROL_CHARACTERS, Upload

MOST_MATCHES, MOST_EXAMPLES, MOST_EXPORTED, MOST_CHOICES = 10_000, 100, 500, 200


def upload_of(file: UploadFile) -> Upload:
    return Upload.named(file.filename, file.file)


def _time(value: Any) -> datetime:
    try:  # pydantic would read 20270104 as seconds since 1970
        return datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError("expected ISO 8601, such as 2027-01-04T09:30:00+01:00") from None


def _without_mark(text: Any) -> Any:
    """A file that a Windows editor saved may begin with a byte order mark."""
    return text.removeprefix("\ufeff") if isinstance(text, str) else text


def _end(value: Any) -> datetime:
    is_day = re.fullmatch(r"\d{4}-?\d\d-?\d\d", str(value).strip())
    return datetime.combine(_time(value), time.max) if is_day else _time(value)


def _in_range(value: datetime) -> datetime:
    if value.year not in YEARS:
        raise ValueError(f"the year must be from {YEARS[0]} to {YEARS[-1]}")
    return value


def parse_box(text: str) -> Box:
    try:
        x1, y1, x2, y2 = box = tuple(map(float, text.strip(" []()").split(",")))
    except ValueError:
        raise ValueError("expected x1,y1,x2,y2") from None
    if not (all(map(math.isfinite, box)) and x1 < x2 and y1 < y2):
        raise ValueError("expected x1,y1,x2,y2 with x1 < x2 and y1 < y2")
    return x1, y1, x2, y2


def _box_text(text: str) -> str:
    if text:
        parse_box(text)
    return text


def _trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


Id = Annotated[int, Field(ge=0, le=2**53)]
Label = Annotated[str, Field(min_length=1, max_length=200, pattern=f"^[^{CONTROL_CHARACTERS}]*$")]
Name = Annotated[Label, BeforeValidator(_trimmed)]
Time = Annotated[datetime, BeforeValidator(_time), AfterValidator(_in_range)]
EndTime = Annotated[datetime, BeforeValidator(_end), AfterValidator(_in_range)]
Value = Annotated[str, Field(max_length=2000)] | bool | int | FiniteFloat
Metadata = Annotated[dict[Label, Value], Field(max_length=50)]
MetadataText = Annotated[
    Json[Metadata], BeforeValidator(refuse_repeated_keys), BeforeValidator(_without_mark)
]
# Client generators know a file by this `format`.
File = Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]
ZONE_RULE = "ISO 8601. Without an offset it is read in the server's HAMW_TIMEZONE."


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a mistyped filter must not widen an erasure


class Origin(Fields):
    collection: Name = "default"
    camera: Name | None = None
    captured_at: Time | None = Field(
        None, description=f"{ZONE_RULE} Else the file's own, or its name's."
    )
    metadata: MetadataText | None = Field(None, description='Flat JSON, such as {"floor": 2}.')

    @property
    def source(self) -> Source:
        return Source(self.collection, self.camera, self.metadata or {})

    def require_stored(self, stored: Scene | Video) -> None:
        """Footage that was there already keeps its metadata, so other metadata is refused."""
        if self.metadata and fingerprint(self.metadata) != fingerprint(stored.metadata):
            kind, path = ("scene", "gallery") if isinstance(stored, Scene) else ("video", "videos")
            raise Conflict(
                f"it is already stored as {kind} {stored.id}, with other metadata; "
                f"change that with PATCH /{path}/{stored.id}"
            )


class Changes(Fields):
    collection: Name = Field(default_factory=str)  # no default that a client would send
    camera: Name | None = None
    captured_at: Time | None = Field(None, description=ZONE_RULE)
    metadata: Metadata | None = Field(None, description="It replaces all the metadata.")

    @model_validator(mode="after")
    def _not_nothing(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("name a collection, a camera, captured_at or metadata to change")
        return self

    def as_correction(self, settings: Settings) -> Correction:
        values = dict(self, captured_at=settings.in_utc(self.captured_at))
        values["metadata"] = self.metadata or {}
        return cast(Correction, {name: values[name] for name in sorted(self.model_fields_set)})


class NewImages(Origin):
    images: list[File] = Field(min_length=1)


class NewVideoFile(Origin):
    video: File
    rate: float | None = Field(None, ge=0.001, le=60, description="Frames to sample a second.")
    frame_rate: float | None = Field(
        None, ge=0.01, le=1000, description="Of a raw H.264 or H.265 stream, which has no times."
    )


class Filters(Fields):
    collection: list[Name] = Field([], max_length=MOST_CHOICES, description="Any of these.")
    camera: list[Name] = Field([], max_length=MOST_CHOICES, description="Any of these.")
    since: Time | None = Field(None, description=f"Inclusive. {ZONE_RULE}")
    until: EndTime | None = Field(None, description="Inclusive; a bare date is its whole day.")
    metadata: list[MetadataText] = Field(
        [], max_length=20, description="JSON whose entries must all be equal; any of these."
    )

    def as_filter(self, settings: Settings) -> Filter:
        times = settings.in_utc(self.since), settings.in_utc(self.until)
        return Filter((*self.collection,), (*self.camera,), (*self.metadata,), *times)

    def for_audit(self) -> dict[str, Any]:
        sent = {name: value for name in Filters.model_fields if (value := getattr(self, name))}
        return {n: v[0] if isinstance(v, list) and len(v) == 1 else v for n, v in sent.items()}


class Erasure(Filters):
    @model_validator(mode="after")
    def _not_everything(self) -> Self:
        named = self.collection, self.camera, self.since, self.until
        if not (any(named) or (self.metadata and all(self.metadata))):
            raise ValueError("name a collection, a camera, a time or metadata to erase")
        return self


class Page(Fields):
    limit: int = Field(100, ge=1, le=1000)
    offset: Id = 0


class Listing(Filters, Page):
    pass


class Search(Filters):
    image: list[File] = Field([], max_length=MOST_EXAMPLES, description="Crops or photos.")
    box: list[Annotated[str, AfterValidator(_box_text)]] = Field(
        [], max_length=MOST_EXAMPLES, description="x1,y1,x2,y2: one an image, or several in one."
    )
    person_id: list[Id] = Field([], max_length=MOST_EXAMPLES, description="Stored examples.")
    reject: list[Id] = Field([], max_length=500, description="Stored people who are not the one.")
    detect: bool | None = Field(None, description="true: a photo. false: a crop. Else it is told.")
    group: bool = Field(False, description="One match for each appearance.")
    top_k: int = Field(20, ge=1, le=MOST_MATCHES)
    offset: int = Field(0, ge=0, le=MOST_MATCHES, description="How many matches to pass over.")
    min_similarity: float = Field(-1, ge=-1, le=1)
    sort: Order = Field(
        "similarity",
        description="`time`: the earliest first. With `min_similarity`, pages then run through "
        "all who reach it; without, each page holds the same matches as by similarity.",
    )

    @field_validator("collection", "camera", "metadata", mode="before")
    @classmethod
    def _filled_in(cls, values: Any) -> Any:
        """A form sends its empty fields too."""
        return [value for value in values if value != ""] if isinstance(values, list) else values

    @model_validator(mode="after")
    def _has_examples(self) -> Self:
        if not (self.image or self.person_id):
            raise ValueError("send an image or a person_id")
        if any(self.box) and not self.image:
            raise ValueError("a box needs an image")
        if any(self.box) and len(self.image) not in (1, len(self.box)):
            raise ValueError("send one box for each image, or one image with several boxes")
        return self

    def _boxes_in(self, image: int) -> list[Box]:
        texts = self.box if len(self.image) == 1 else self.box[image : image + 1]
        return [parse_box(text) for text in texts if text]

    def question(self, settings: Settings) -> Question:
        return Question(
            images=[(upload_of(file), self._boxes_in(n)) for n, file in enumerate(self.image)],
            person_ids=self.person_id,
            rejected_ids=self.reject,
            detect=self.detect,
            where=self.as_filter(settings),
            where_as_sent=self.for_audit(),
            grouped=self.group,
            count=self.top_k,
            min_similarity=self.min_similarity,
            offset=self.offset,
            order=self.sort,
        )


class Photo(Fields):
    image: File
    preview: bool = False


class Chosen(Fields):
    person_id: Id
    similarity: Annotated[float, Field(ge=-1, le=1)] | None = None


class Export(Fields):
    format: Literal["html", "csv"]
    title: Label = "Person search"
    matches: list[Chosen] = Field(min_length=1, max_length=MOST_EXPORTED)
