"""The catalogue's statements. Each function works inside its caller's transaction."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import faiss
import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from gallery.index.base import EARLIEST, LATEST, NO_TIME, Entries, Selection
from gallery.records import (
    Filter,
    Match,
    Metadata,
    NewScene,
    Person,
    Scene,
    Source,
    SourceSummary,
    Vectors,
    to_microseconds,
)
from gallery.schema import persons, scenes, sources, tags

BOX = (persons.c.x1, persons.c.y1, persons.c.x2, persons.c.y2)
ENTRY_ROWS = 16384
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


def _digest(value: Any) -> bytes:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).digest()[:16]


def _tags(metadata: Metadata) -> list[bytes]:
    return [_digest(entry) for entry in metadata.items()]


def _source_ids(where: Filter) -> sa.Select[int]:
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
        parts.append(scenes.c.source_id.in_(_source_ids(where)))
    if where.since:
        parts.append(scenes.c.captured_at >= where.since)
    if where.until:
        parts.append(scenes.c.captured_at <= where.until)
    return sa.and_(sa.true(), *parts)


def selection(db: Connection, where: Filter) -> Selection:
    """The filter as numbers for an index."""
    ids = np.array(db.scalars(_source_ids(where)).all(), np.int64) if where.names_sources else None
    if not (where.since or where.until):
        return Selection(ids)
    since = to_microseconds(where.since) if where.since else EARLIEST
    return Selection(ids, (since, to_microseconds(where.until) if where.until else LATEST))


def _source_id(db: Connection, source: Source) -> int:
    fields = asdict(source)
    digest = _digest(fields)
    if known := db.scalar(sa.select(sources.c.id).where(sources.c.digest == digest)):
        return int(known)
    new: int = db.execute(
        sources.insert().returning(sources.c.id), {"digest": digest, **fields}
    ).scalar_one()
    for tag in _tags(source.metadata):
        db.execute(tags.insert(), {"digest": tag, "source_id": new})
    return new


def scene_id(db: Connection, digest: bytes) -> int | None:
    return db.scalar(sa.select(scenes.c.id).where(scenes.c.digest == digest))


def insert(db: Connection, scene: NewScene, image: str, model: str) -> tuple[int, Entries]:
    """Add a scene and its people. Returns its id and what the index must be told."""
    source = _source_id(db, scene.source)
    row = {
        "digest": scene.digest,
        "source_id": source,
        "name": scene.name,
        "width": scene.size[0],
        "height": scene.size[1],
        "captured_at": scene.captured_at,
        "added_at": datetime.now(UTC),
        "image": image,
        "model": model,
    }
    new: int = db.execute(scenes.insert().returning(scenes.c.id), row).scalar_one()
    people = [
        {"scene_id": new, "score": score, "embedding": pack(vector)}
        | {column.name: value for column, value in zip(BOX, box, strict=True)}
        for box, score, vector in zip(scene.boxes, scene.scores, scene.embeddings, strict=True)
    ]
    if people:
        db.execute(persons.insert(), people)
    in_order = sa.select(persons.c.id).where(persons.c.scene_id == new).order_by(persons.c.id)
    ids = np.array(db.scalars(in_order).all(), np.int64)
    time = to_microseconds(scene.captured_at) if scene.captured_at else NO_TIME
    return new, Entries(ids, scene.embeddings, np.full_like(ids, source), np.full_like(ids, time))


def read_scenes(db: Connection, ids: Sequence[int]) -> list[Scene]:
    """Those of the scenes that exist, in the order given."""
    people: dict[int, list[Person]] = {scene: [] for scene in ids}
    query = sa.select(persons.c.scene_id, persons.c.id, persons.c.score, *BOX)
    for row in db.execute(query.where(persons.c.scene_id.in_(ids)).order_by(persons.c.id)):
        people[row.scene_id].append(Person(row.id, (row.x1, row.y1, row.x2, row.y2), row.score))
    columns = (
        *scenes.c["id", "name", "width", "height", "captured_at", "added_at"],
        *sources.c["collection", "camera", "metadata"],
    )
    rows = db.execute(sa.select(*columns).join_from(scenes, sources).where(scenes.c.id.in_(ids)))
    found = {row.id: Scene(**row._asdict(), persons=people[row.id]) for row in rows}
    return [found[scene] for scene in ids if scene in found]


def page(db: Connection, where: Filter, limit: int, offset: int) -> tuple[list[Scene], int]:
    """Scenes, newest first, and how many the filter holds in all."""
    ids = sa.select(scenes.c.id).where(condition(where))
    total = db.execute(ids.with_only_columns(sa.func.count()).select_from(scenes)).scalar_one()
    listed = db.scalars(ids.order_by(scenes.c.id.desc()).limit(limit).offset(offset)).all()
    return read_scenes(db, listed), total


def summaries(db: Connection) -> list[SourceSummary]:
    time, place = scenes.c.captured_at, (sources.c.collection, sources.c.camera)
    query = sa.select(*place, sa.func.count(), sa.func.min(time), sa.func.max(time))
    rows = db.execute(query.join_from(sources, scenes).group_by(*place).order_by(*place))
    return [SourceSummary(*row) for row in rows]


_CANDIDATES = (
    sa.select(persons, scenes.c.name, scenes.c.captured_at, sources.c.collection, sources.c.camera)
    .select_from(persons.join(scenes).join(sources))
    .where(persons.c.id.in_(sa.bindparam("ids", expanding=True)))
)


def best_matches(db: Connection, query: Vectors, ids: Sequence[int], count: int) -> list[Match]:
    """Score candidates exactly. Those that have been erased are no longer here, and drop out."""
    rows = [
        row
        for start in range(0, len(ids), ENTRY_ROWS)
        for row in db.execute(_CANDIDATES, {"ids": ids[start : start + ENTRY_ROWS]}).all()
    ]
    if not rows:
        return []
    similarities = np.einsum("nd,d->n", unpack([row.embedding for row in rows]), query).clip(-1, 1)
    ranked = sorted(zip(similarities.tolist(), rows, strict=True), key=lambda m: (-m[0], m[1].id))
    return [
        Match(
            person_id=row.id,
            scene_id=row.scene_id,
            scene_name=row.name,
            box=(row.x1, row.y1, row.x2, row.y2),
            similarity=similarity,
            collection=row.collection,
            camera=row.camera,
            captured_at=row.captured_at,
        )
        for similarity, row in ranked[:count]
    ]


def entries(db: Connection) -> Iterator[Entries]:
    """Everybody, for filling an index."""
    time = sa.type_coerce(
        sa.func.coalesce(scenes.c.captured_at, sa.literal(NO_TIME, sa.BigInteger)), sa.BigInteger
    )
    query = sa.select(persons.c.id, persons.c.embedding, scenes.c.source_id, time)
    for rows in db.execute(query.join_from(persons, scenes).order_by(persons.c.id)).partitions(
        ENTRY_ROWS
    ):
        ids, blobs, source_ids, times = zip(*rows, strict=True)
        yield Entries(np.array(ids), unpack(blobs), np.array(source_ids), np.array(times))


def made_by_another(model: str) -> Condition:
    return (scenes.c.model < model) | (scenes.c.model > model)  # unlike !=, this uses the index
