"""Statements on the record of where in which file people were erased."""

from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy as sa

from gallery.catalogue import queries
from gallery.catalogue.schema import erased, videos
from gallery.records import LONGEST_STILL, ErasedSighting, Stay

HANDOVER = 2.0  # seconds that count as one moment, between two connections to a camera


def _without_id(row: sa.Row[Any]) -> dict[str, Any]:
    return {name: value for name, value in row._asdict().items() if name != "id"}


def insert(
    db: sa.Connection, original: bytes, sighting: ErasedSighting, model: str, video_id: int | None
) -> None:
    """The embedding is kept only with a `video_id`, for that video's job."""
    row = {
        "original": original,
        "offset": sighting.start,
        "duration": sighting.end - sighting.start,
        "appearance_id": sighting.appearance_id,
        "whole_appearance": sighting.whole_appearance,
        **queries.box_columns(sighting.box),
    }
    if video_id and sighting.whole_appearance and sighting.embedding is not None:
        row |= {"video_id": video_id, "model": model, "embedding": queries.pack(sighting.embedding)}
    db.execute(erased.insert(), row)


def count(db: sa.Connection, originals: Collection[bytes]) -> int:
    query = sa.select(sa.func.count()).where(erased.c.original.in_(originals))
    return db.execute(query).scalar_one()


def between(
    db: sa.Connection, model: str, original: bytes, start: float, end: float
) -> list[ErasedSighting]:
    query = erased.select().where(
        erased.c.original == original,
        erased.c.offset.between(start - LONGEST_STILL.total_seconds(), end),
        erased.c.offset + erased.c.duration >= start,
    )
    rows = db.execute(query.order_by(erased.c.id)).all()
    vectors = queries.unpack_each([row.embedding if row.model == model else None for row in rows])
    return [
        ErasedSighting(
            row.appearance_id,
            queries.box_of(row),
            row.offset,
            row.offset + row.duration,
            vector,
            row.whole_appearance,
        )
        for row, vector in zip(rows, vectors, strict=True)
    ]


def prolong(db: sa.Connection, original: bytes, stay: Stay) -> None:
    """Whoever was erased from a frame is erased along the path that they went on to take."""
    during = (erased.c.original == original) & erased.c.offset.between(stay.start, stay.end)
    rows = db.execute(erased.select().where(during)).all()
    known = {(row.appearance_id, row.offset): row for row in rows}
    paths = {path[0].box: path for path in stay.paths}
    firsts = {row.appearance_id: row for row in rows if row.offset == stay.start}
    for first in firsts.values():
        for step in paths.get(queries.box_of(first), ()):
            place = {"offset": step.start, "duration": round(step.end - step.start, 6)}
            if not (row := known.get((first.appearance_id, step.start))):
                moved = place | queries.box_columns(step.box)
                db.execute(erased.insert(), _without_id(first) | moved)
            elif row.duration < place["duration"]:
                db.execute(erased.update().where(erased.c.id == row.id).values(place))


def hand_on(db: sa.Connection, earlier: queries.Condition, video_id: int, original: bytes) -> None:
    """Whoever was being left out as those videos ended is looked for as this one begins."""
    in_view = erased.c.offset + erased.c.duration >= videos.c.position - HANDOVER
    query = sa.select(erased).join(videos, videos.c.id == erased.c.video_id).where(earlier, in_view)
    latest = {row.appearance_id: row for row in db.execute(query.order_by(erased.c.offset))}
    place = {"original": original, "video_id": video_id, "offset": -HANDOVER, "duration": 0}
    for row in latest.values():
        db.execute(erased.insert(), _without_id(row) | place)
    forget_looks(db, db.scalars(sa.select(videos.c.id).where(earlier)).all())


def forget_looks(db: sa.Connection, video_ids: Sequence[int], before: float | None = None) -> None:
    theirs = erased.update().where(erased.c.video_id.in_(video_ids))
    if before is not None:
        theirs = theirs.where(erased.c.offset + erased.c.duration < before)
    db.execute(theirs.values(video_id=None, model=None, embedding=None))


def rename_file(db: sa.Connection, old: bytes, new: bytes) -> None:
    db.execute(erased.update().where(erased.c.original == old).values(original=new))
