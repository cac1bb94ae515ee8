"""Linking one person's detections in neighbouring frames of a camera into one appearance."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import sqlalchemy as sa

from gallery import catalogue
from gallery.records import Appearance, Filter, NewScene
from gallery.schema import persons, scenes

LONGEST_GAP = 3.0  # seconds that somebody may be hidden or missed
NEIGHBOURS = 12
LEAST_SIMILARITY = 0.55
REACH, PACE = 0.4, 1.2  # a step, in the person's heights: at once, and more for each second
STEP_COST = 0.15  # the similarity that a step of the whole reach is worth


def _neighbours(db: sa.Connection, scene: NewScene) -> dict[int, float]:
    """The nearest frames of the same camera, and how many seconds away each is."""
    if scene.lease and scene.offset is not None:
        earlier = sa.select(scenes.c.id, scenes.c.offset).order_by(scenes.c.offset.desc())
        rows = db.execute(
            earlier.where(scenes.c.video_id == scene.lease.video_id).limit(NEIGHBOURS)
        ).all()
        gaps = {row.id: scene.offset - row.offset for row in rows}
        if rows and gaps[rows[0].id] > LONGEST_GAP:
            # Unchanged frames are skipped, so those in the last one may have stood still since.
            return {rows[0].id: 0.0}
        return {other: gap for other, gap in gaps.items() if gap <= LONGEST_GAP}
    if scene.source.camera is None or (time := scene.captured_at) is None:
        return {}
    span = timedelta(seconds=LONGEST_GAP)
    around = Filter(scene.source.collection, scene.source.camera, {}, time - span, time + span)
    distance = sa.func.abs(sa.type_coerce(scenes.c.captured_at - time, sa.BigInteger))
    near = sa.select(scenes.c.id, scenes.c.captured_at).where(catalogue.condition(around))
    rows = db.execute(near.order_by(distance, scenes.c.id.desc()).limit(NEIGHBOURS)).all()
    return {row.id: abs((row.captured_at - time).total_seconds()) for row in rows}


def link(db: sa.Connection, scene: NewScene) -> list[int | None]:
    """For each person of a new scene, the appearance that they continue, if any."""
    links: list[int | None] = [None] * len(scene.boxes)
    if not links or not (gaps := _neighbours(db, scene)):
        return links
    rows = db.execute(sa.select(persons).where(persons.c.scene_id.in_(gaps))).all()
    far_first = sorted(rows, key=lambda row: (-gaps[row.scene_id], row.id))
    if not (last := list({row.appearance_id: row for row in far_first}.values())):
        return links

    new, old = np.array(scene.boxes)[:, None], np.array([[r.x1, r.y1, r.x2, r.y2] for r in last])
    shift = (new[..., :2] + new[..., 2:] - old[:, :2] - old[:, 2:]) / 2
    height = (new[..., 3] - new[..., 1] + old[:, 3] - old[:, 1]) / 2
    reach = REACH + PACE * np.array([gaps[row.scene_id] for row in last])
    step = np.linalg.norm(shift, axis=2) / height / reach
    similarity = scene.embeddings @ catalogue.unpack([row.embedding for row in last]).T
    pairs = np.argwhere((step <= 1) & (similarity >= LEAST_SIMILARITY))
    merit = (similarity - STEP_COST * step)[tuple(pairs.T)]
    for person, other in pairs[np.argsort(-merit)]:
        if links[person] is None and last[other].appearance_id not in links:
            links[person] = last[other].appearance_id
    return links


def describe(db: sa.Connection, ids: Sequence[int]) -> dict[int, Appearance]:
    ends = (
        end(column)
        for column in scenes.c["captured_at", "offset"]
        for end in (sa.func.min, sa.func.max)
    )
    query = sa.select(persons.c.appearance_id, sa.func.count(), *ends).join_from(persons, scenes)
    query = query.where(persons.c.appearance_id.in_(ids)).group_by(persons.c.appearance_id)
    return {row[0]: Appearance(*row[1:]) for row in db.execute(query)}
