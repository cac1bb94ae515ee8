"""The catalogue's statements. Each function works inside its caller's transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime

import faiss
import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from gallery.index.base import EARLIEST, LATEST, NO_TIME, Entries, Selection
from gallery.records import (
    Filter,
    Metadata,
    NewScene,
    Person,
    Scene,
    Source,
    SourceSummary,
    Vectors,
    fingerprint,
    to_microseconds,
)
from gallery.schema import persons, scenes, sources, tags, videos

BOX = (persons.c.x1, persons.c.y1, persons.c.x2, persons.c.y2)
ENTRY_ROWS = 2048  # their vectors stay in the cache
Condition = sa.ColumnElement[bool]


def pack(vector: Vectors) -> bytes:
    return vector.astype("<f2").tobytes()


def unpack(blobs: Sequence[bytes]) -> Vectors:
    codes = np.frombuffer(b"".join(blobs), np.uint8).reshape(len(blobs), -1)
    faiss.omp_set_num_threads(1)
    # Nine times as fast as NumPy's conversion, and it is a third of a large gallery's start.
    codec = faiss.ScalarQuantizer(codes.shape[1] // 2, faiss.ScalarQuantizer.QT_fp16)
    vectors: Vectors = codec.decode(codes)
    return vectors


def _tags(metadata: Metadata) -> list[bytes]:
    return [fingerprint(entry) for entry in metadata.items()]


def source_ids(where: Filter) -> sa.Select[int]:
    query = sa.select(sources.c.id)
    if where.collection is not None:
        query = query.where(sources.c.collection == where.collection)
    if where.camera is not None:
        query = query.where(sources.c.camera == where.camera)
    for tag in _tags(where.metadata):
        query = query.where(
            sources.c.id.in_(sa.select(tags.c.source_id).where(tags.c.digest == tag))
        )
    return query


def condition(where: Filter) -> Condition:
    """The filter as a condition on `scenes`."""
    parts: list[Condition] = []
    if where.names_sources:
        parts.append(scenes.c.source_id.in_(source_ids(where)))
    if where.since:
        parts.append(scenes.c.captured_at >= where.since)
    if where.until:
        parts.append(scenes.c.captured_at <= where.until)
    return sa.and_(sa.true(), *parts)


def selection(db: Connection, where: Filter) -> Selection:
    """The filter as numbers for an index."""
    ids = np.array(db.scalars(source_ids(where)).all(), np.int64) if where.names_sources else None
    if not (where.since or where.until):
        return Selection(ids)
    since = to_microseconds(where.since) if where.since else EARLIEST
    return Selection(ids, (since, to_microseconds(where.until) if where.until else LATEST))


def source_id(db: Connection, source: Source) -> int:
    fields = asdict(source)
    digest = fingerprint(fields)
    if known := db.scalar(sa.select(sources.c.id).where(sources.c.digest == digest)):
        return int(known)
    new: int = db.execute(
        sources.insert().returning(sources.c.id), {"digest": digest, **fields}
    ).scalar_one()
    for tag in _tags(source.metadata):
        db.execute(tags.insert(), {"digest": tag, "source_id": new})
    return new


def scene_id(db: Connection, digest: bytes) -> int | None:
    found: int | None = db.scalar(sa.select(scenes.c.id).where(scenes.c.digest == digest))
    return found


def insert(
    db: Connection, scene: NewScene, image: str, model: str, appearances: Sequence[int | None]
) -> int:
    """Add a scene and its people. Those without an appearance each begin one."""
    row = {
        "digest": scene.digest,
        "source_id": source_id(db, scene.source),
        "name": scene.name,
        "width": scene.size[0],
        "height": scene.size[1],
        "captured_at": scene.captured_at,
        "added_at": datetime.now(UTC),
        "image": image,
        "model": model,
        "video_id": scene.lease and scene.lease.video_id,
        "offset": scene.offset,
    }
    new: int = db.execute(scenes.insert().returning(scenes.c.id), row).scalar_one()
    columns = zip(scene.boxes, scene.scores, scene.embeddings, appearances, strict=True)
    people = [
        {"scene_id": new, "score": score, "embedding": pack(vector), "appearance_id": appearance}
        | {column.name: value for column, value in zip(BOX, box, strict=True)}
        for box, score, vector, appearance in columns
    ]
    if people:
        db.execute(persons.insert(), people)
        own = sa.func.coalesce(persons.c.appearance_id, persons.c.id)
        db.execute(persons.update().where(persons.c.scene_id == new).values(appearance_id=own))
    return new


def read_scenes(db: Connection, ids: Sequence[int]) -> list[Scene]:
    """Those of the scenes that exist, in the order given."""
    people: dict[int, list[Person]] = {scene: [] for scene in ids}
    query = sa.select(*persons.c["scene_id", "id", "score", "appearance_id"], *BOX)
    rows = db.execute(query.where(persons.c.scene_id.in_(ids)).order_by(persons.c.id))
    for row in rows:
        box = row.x1, row.y1, row.x2, row.y2
        people[row.scene_id].append(Person(row.id, box, row.score, row.appearance_id))
    columns = (
        *scenes.c["id", "name", "width", "height", "captured_at", "added_at", "video_id", "offset"],
        *sources.c["collection", "camera", "metadata"],
    )
    rows = db.execute(sa.select(*columns).join_from(scenes, sources).where(scenes.c.id.in_(ids)))
    found = {row.id: Scene(**row._asdict(), persons=people[row.id]) for row in rows}
    return [found[scene] for scene in ids if scene in found]


def page(db: Connection, where: Filter, limit: int, offset: int) -> tuple[list[Scene], int]:
    """Scenes, the last added first, and how many the filter holds in all."""
    ids = sa.select(scenes.c.id).where(condition(where))
    total = db.execute(ids.with_only_columns(sa.func.count()).select_from(scenes)).scalar_one()
    listed = db.scalars(ids.order_by(scenes.c.id.desc()).limit(limit).offset(offset)).all()
    return read_scenes(db, listed), total


def summaries(db: Connection) -> list[SourceSummary]:
    time, place = scenes.c.captured_at, (sources.c.collection, sources.c.camera)
    query = sa.select(*place, sa.func.count(), sa.func.min(time), sa.func.max(time))
    rows = db.execute(query.join_from(sources, scenes).group_by(*place).order_by(*place))
    return [SourceSummary(*row) for row in rows]


def entries(db: Connection, ids: Sequence[int] | None = None) -> Iterator[Entries]:
    """Those people, or everybody, as an index takes them."""
    no_time = sa.literal(NO_TIME, sa.BigInteger)
    time = sa.type_coerce(sa.func.coalesce(scenes.c.captured_at, no_time), sa.BigInteger)
    query = sa.select(persons.c.id, persons.c.embedding, scenes.c.source_id, time)
    query = query.join_from(persons, scenes).order_by(persons.c.id)
    if ids is not None:
        query = query.where(persons.c.id.in_(ids))
    for rows in db.execute(query).partitions(ENTRY_ROWS):
        found, blobs, origins, times = zip(*rows, strict=True)
        yield Entries(np.array(found), unpack(blobs), np.array(origins), np.array(times))


def drop_unused_sources(db: Connection, ids: Sequence[int]) -> None:
    unused = (~sa.exists().where(table.c.source_id == sources.c.id) for table in (scenes, videos))
    db.execute(sources.delete().where(sources.c.id.in_(ids), *unused))


def made_by_another(model: str) -> Condition:
    return (scenes.c.model < model) | (scenes.c.model > model)  # unlike !=, this uses the index
