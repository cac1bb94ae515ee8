"""The catalogue's tables. A change here needs a migration in `migrations/versions`."""

from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import Column, ForeignKey, Index, Table

from gallery.records import from_microseconds, to_microseconds


class Instant(sa.TypeDecorator[datetime]):
    """Microseconds since 1970 in UTC, which sort and compare alike in every database."""

    impl = sa.BigInteger
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> int | None:
        return None if value is None else to_microseconds(value)

    def process_result_value(self, value: int | None, dialect: sa.Dialect) -> datetime | None:
        return None if value is None else from_microseconds(value)


Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")  # SQLite's row id must be an INTEGER
PAINTED = sa.text("painted IS NOT NULL")
metadata = sa.MetaData()

sources = Table(
    "sources",
    metadata,
    Column("id", Id, primary_key=True),
    Column("digest", sa.LargeBinary, nullable=False, unique=True),
    Column("collection", sa.Text, nullable=False, index=True),
    Column("camera", sa.Text, index=True),
    Column("metadata", sa.JSON, nullable=False),
    sqlite_autoincrement=True,  # here and below: an erased id is never given out again
)

# One row for each metadata entry of a source, as a digest of its key and value.
tags = Table(
    "tags",
    metadata,
    Column("digest", sa.LargeBinary, primary_key=True),
    Column(
        "source_id", Id, ForeignKey("sources.id", ondelete="CASCADE"), primary_key=True, index=True
    ),
)

videos = Table(
    "videos",
    metadata,
    Column("id", Id, primary_key=True),
    Column("digest", sa.LargeBinary, nullable=False, unique=True),
    Column("source_id", Id, ForeignKey("sources.id"), nullable=False, index=True),
    Column("name", sa.Text, nullable=False),
    Column("captured_at", Instant),
    Column("added_at", Instant, nullable=False),
    Column("rate", sa.Double, nullable=False),
    Column("duration", sa.Double),
    Column("position", sa.Double),
    Column("state", sa.Text, nullable=False, index=True),
    Column("detail", sa.Text),
    Column("file", sa.Text),  # the upload's key, until the job ends
    Column("lease", sa.Text),
    Column("lease_ends", Instant),
    Column("attempts", sa.Integer, nullable=False),  # since it last made progress
    Column("original", sa.LargeBinary),  # the upload's SHA-256; where unknown, `digest` stands in
    Column("unread", sa.JSON, nullable=False, server_default="[]"),
    Column("time_source", sa.Text),
    Column("frame_rate", sa.Double),
    Column("live", sa.Boolean, nullable=False, server_default=sa.false()),  # a camera's connection
    sqlite_autoincrement=True,
)

scenes = Table(
    "scenes",
    metadata,
    Column("id", Id, primary_key=True),
    Column("digest", sa.LargeBinary, nullable=False, unique=True),
    Column("source_id", Id, ForeignKey("sources.id"), nullable=False),
    Column("name", sa.Text, nullable=False),
    Column("width", sa.Integer, nullable=False),
    Column("height", sa.Integer, nullable=False),
    Column("captured_at", Instant, index=True),
    Column("added_at", Instant, nullable=False, index=True),
    Column("image", sa.Text, nullable=False),  # its key in the image store
    Column("model", sa.Text, nullable=False, index=True),  # what made its people's `embedding`
    Column("video_id", Id, ForeignKey("videos.id")),
    Column("offset", sa.Double),
    Column("model_b", sa.Text, nullable=False, server_default="", index=True),  # and `embedding_b`
    Column("duration", sa.Double, nullable=False, server_default="0"),
    Column("ends_at", Instant, index=True),  # `captured_at` plus `duration`, if that is not 0
    Column("original", sa.LargeBinary, index=True),  # a photo's SHA-256 as it was sent
    Column("grey", sa.Boolean),  # it has no colour, as under infrared light; NULL: not looked at
    Column("time_source", sa.Text),
    Column("recording", sa.Text),  # the key of the piece of video that begins with it
    Index("ix_scenes_source_time", "source_id", "captured_at"),
    Index("ix_scenes_video_offset", "video_id", "offset"),
    sqlite_autoincrement=True,
)

persons = Table(
    "persons",
    metadata,
    Column("id", Id, primary_key=True),
    Column("scene_id", Id, ForeignKey("scenes.id", ondelete="CASCADE"), nullable=False, index=True),
    *(Column(name, sa.Double, nullable=False) for name in ("x1", "y1", "x2", "y2", "score")),
    Column("appearance_id", Id, index=True),  # the id that its first detection has, or had
    Column("embedding", sa.LargeBinary, nullable=False),  # little-endian fp16, or empty
    Column("embedding_b", sa.LargeBinary),
    Column("painted", sa.Double),
    Column("path", sa.JSON(none_as_null=True)),  # their steps while the scene lasts, if they moved
    Index("ix_persons_painted", "painted", sqlite_where=PAINTED, postgresql_where=PAINTED),
    sqlite_autoincrement=True,
)

# Live cameras, each with the process that reads it. Their addresses are never stored.
cameras = Table(
    "cameras",
    metadata,
    Column("name", sa.Text, primary_key=True),
    Column("holder", sa.Text, nullable=False),
    Column("lease_ends", Instant, nullable=False),
    Column("report", sa.JSON, nullable=False),
)

# The models in use. Slot 0 is `model`, `embedding` and `unindexed`; slot 1 is their `_b` twins.
spaces = Table(
    "spaces",
    metadata,
    Column("slot", sa.Integer, primary_key=True, autoincrement=False),
    Column("model", sa.Text, nullable=False),
    Column("suffix", sa.Text, nullable=False),  # of the name of its shared index
    Column("used_at", Instant, nullable=False),
    Column("reembed_below", Id),  # the scenes from this id up have been handed to a worker
)

# Where in which file people were erased, so that they are left out when it is read again.
erased = Table(
    "erased",
    metadata,
    Column("id", Id, primary_key=True),
    Column("original", sa.LargeBinary, nullable=False),
    *(Column(n, sa.Double, nullable=False) for n in ("offset", "duration", "x1", "y1", "x2", "y2")),
    Column("appearance_id", Id, nullable=False),
    Column("whole_appearance", sa.Boolean, nullable=False),
    # Only while this video or camera is read: the look by which it follows them in later frames.
    Column("video_id", Id, index=True),
    Column("model", sa.Text),
    Column("embedding", sa.LargeBinary),
    Index("ix_erased_original_offset", "original", "offset"),
    sqlite_autoincrement=True,
)

# People who were added, changed or erased, and of whom a shared index has not yet heard.
# While two models are in use, a trigger notes each erased person in both.
unindexed, unindexed_b = (
    Table(
        name, metadata, Column("id", Id, primary_key=True), Column("person_id", Id, nullable=False)
    )
    for name in ("unindexed", "unindexed_b")
)

# One row: it counts the people who were added, changed or erased.
revision = Table(
    "revision", metadata, Column("number", sa.BigInteger, primary_key=True, autoincrement=False)
)

# One row: where the catalogue was last opened. Anywhere else, it is a copy.
home = Table("home", metadata, Column("place", sa.Text, primary_key=True))

# Stored files that no scene holds: not yet, or no longer. They are removed once `due`.
loose_files = Table(
    "loose_files",
    metadata,
    Column("key", sa.Text, primary_key=True),
    Column("due", Instant, nullable=False),
)
