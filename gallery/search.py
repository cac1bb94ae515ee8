"""A search: the index names candidates, and the catalogue scores and describes them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa

from gallery import appearances, catalogue
from gallery.index.base import VectorIndex
from gallery.records import Filter, Found, Match, Vectors
from gallery.schema import persons, scenes, sources

SPARE_CANDIDATES = 20  # an index's order is approximate
CANDIDATES_A_GROUP = 8

_PEOPLE = (
    sa.select(
        persons,
        *scenes.c["name", "captured_at", "video_id", "offset"],
        *sources.c["collection", "camera"],
    )
    .select_from(persons.join(scenes).join(sources))
    .where(persons.c.id.in_(sa.bindparam("ids", expanding=True)))
)


def read_people(db: sa.Connection, ids: Sequence[int]) -> list[Any]:
    """Those that have been erased are no longer here, and drop out."""
    size = catalogue.ENTRY_ROWS
    parts = (ids[start : start + size] for start in range(0, len(ids), size))
    return [row for part in parts for row in db.execute(_PEOPLE, {"ids": part}).all()]


def as_match(row: Any, similarity: float) -> Match:
    return Match(
        person_id=row.id,
        scene_id=row.scene_id,
        scene_name=row.name,
        box=(row.x1, row.y1, row.x2, row.y2),
        similarity=similarity,
        collection=row.collection,
        camera=row.camera,
        captured_at=row.captured_at,
        video_id=row.video_id,
        offset=row.offset,
        appearance_id=row.appearance_id,
    )


def _best(rows: list[Any], query: Vectors, count: int, key: str, left_out: set[int]) -> list[Match]:
    """The best row for each value of `key`."""
    if not rows:
        return []
    vectors = catalogue.unpack([row.embedding for row in rows])
    similarities = np.einsum("nd,d->n", vectors, query).clip(-1, 1)
    best: dict[int, Match] = {}
    for place in np.lexsort(([row.id for row in rows], -similarities)).tolist():
        value = getattr(rows[place], key)
        if value not in best and value not in left_out:
            best[value] = as_match(rows[place], float(similarities[place]))
            if len(best) == count:
                break
    return list(best.values())


def search(
    db: sa.Connection,
    index: VectorIndex,
    query: Vectors,
    count: int,
    where: Filter,
    grouped: bool,
    without: Collection[int],
) -> Found:
    key = "appearance_id" if grouped else "id"
    left_out = {getattr(row, key) for row in read_people(db, list(without))}
    selection = catalogue.selection(db, where)
    asked = (count + len(left_out)) * (CANDIDATES_A_GROUP if grouped else 1)
    asked += asked // 10 + SPARE_CANDIDATES
    while True:
        ids, searched = index.search(query, asked, selection)
        matches = _best(read_people(db, ids.tolist()), query, count, key, left_out)
        if len(matches) == count or len(ids) < asked:
            break
        asked *= 4  # appearances are long, or an erasure has not yet reached the index
    if grouped:
        passes = appearances.describe(db, [match.appearance_id for match in matches])
        matches = [replace(match, appearance=passes[match.appearance_id]) for match in matches]
    return Found(matches, searched)
