"""The gallery: add, look up, search and erase. The catalogue is the truth; the index follows it."""

import threading
from collections.abc import Callable, Sequence
from datetime import datetime

import numpy as np
import sqlalchemy as sa

from gallery import catalogue
from gallery.index.base import VectorIndex
from gallery.records import (
    Box,
    Filter,
    Found,
    GalleryError,
    NewScene,
    NotFound,
    Scene,
    SourceSummary,
    Vectors,
)
from gallery.schema import persons, scenes, sources
from gallery.storage import Storage

ERASE_SCENES = 200  # a transaction's worth, so that other writers get their turn
SPARE_CANDIDATES = 20  # an index's order is approximate


class Gallery:
    def __init__(self, storage: Storage, index: VectorIndex, model: str) -> None:
        """`model` names what makes the embeddings. Those of another model are never compared."""
        self.storage, self.index, self.model = storage, index, model
        self.database = storage.database
        self.blanking = threading.Lock()
        with self.database.read() as db:
            if db.scalar(sa.select(scenes.c.id).where(catalogue.made_by_another(model)).limit(1)):
                raise GalleryError(
                    "this gallery holds embeddings of another model: "
                    "serve it with that model, or run `hamw reindex` with this one"
                )
            for entries in catalogue.entries(db):
                index.add(entries)

    def add(self, new: Sequence[NewScene]) -> list[Scene]:
        """Store scenes, all or none. One that is here already is returned as it is."""
        if not new:
            return []
        keys = self.storage.put([scene.image for scene in new])
        unclaimed, ids, added = set(keys), [], []
        with self.database.writer:  # the index must hear of changes in the catalogue's order
            with self.database.write() as db:
                for scene, key in zip(new, keys, strict=True):
                    if (scene_id := catalogue.scene_id(db, scene.digest)) is None:
                        scene_id, entries = catalogue.insert(db, scene, key, self.model)
                        self.storage.claim(db, key)
                        unclaimed.remove(key)
                        added.append(entries)
                    ids.append(scene_id)
                stored = catalogue.read_scenes(db, ids)
            for entries in added:
                self.index.add(entries)
        self.storage.discard(list(unclaimed))
        return stored

    def known(self, digest: bytes) -> Scene | None:
        with self.database.read() as db:
            scene_id = catalogue.scene_id(db, digest)
            return None if scene_id is None else catalogue.read_scenes(db, [scene_id])[0]

    def scene(self, scene_id: int) -> Scene:
        with self.database.read() as db:
            if found := catalogue.read_scenes(db, [scene_id]):
                return found[0]
        raise NotFound(f"there is no scene {scene_id}")

    def image(self, scene_id: int) -> bytes:
        return self.storage.image(scene_id)[1]

    def person(self, person_id: int) -> tuple[int, Box, Vectors]:
        """A person's scene, box and embedding."""
        with self.database.read() as db:
            row = db.execute(sa.select(persons).where(persons.c.id == person_id)).first()
        if row is None:
            raise NotFound(f"there is no person {person_id}")
        return row.scene_id, (row.x1, row.y1, row.x2, row.y2), catalogue.unpack([row.embedding])[0]

    def page(self, where: Filter, limit: int, offset: int = 0) -> tuple[list[Scene], int]:
        with self.database.read() as db:
            return catalogue.page(db, where, limit, offset)

    def sources(self) -> list[SourceSummary]:
        with self.database.read() as db:
            return catalogue.summaries(db)

    def search(self, query: Vectors, count: int, where: Filter) -> Found:
        asked = count + count // 10 + SPARE_CANDIDATES
        while True:
            with self.database.read() as db:
                ids, searched = self.index.search(query, asked, catalogue.selection(db, where))
                matches = catalogue.best_matches(db, query, ids.tolist(), count)
            if len(matches) == count or len(ids) < asked:
                return Found(matches, searched)
            asked *= 2  # an erasure has reached the catalogue and not yet the index

    def erase_scene(self, scene_id: int) -> None:
        if not self._erase(scenes.c.id == scene_id):
            raise NotFound(f"there is no scene {scene_id}")

    def erase(self, where: Filter) -> int:
        """Returns how many scenes went."""
        return self._erase(catalogue.condition(where))

    def expire(self, before: datetime) -> int:
        """Erase the scenes that were added before then."""
        return self._erase(scenes.c.added_at < before)

    def erase_person(self, person_id: int, blank: Callable[[bytes, Box], bytes]) -> None:
        """`blank` paints a box out of an image file."""
        with self.blanking:  # two at once would each keep the other's person in the picture
            scene_id, box, _ = self.person(person_id)
            old, image = self.storage.image(scene_id)
            (new,) = self.storage.put([blank(image, box)])
            with self.database.writer:
                with self.database.write() as db:
                    if db.execute(persons.delete().where(persons.c.id == person_id)).rowcount:
                        db.execute(scenes.update().where(scenes.c.id == scene_id).values(image=new))
                        self.storage.claim(db, new)
                        self.storage.release(db, [old])
                    else:  # the whole scene went meanwhile
                        self.storage.discard([new])
                self.index.remove(np.array([person_id]))
        self.storage.sweep()

    def _erase(self, condition: catalogue.Condition) -> int:
        erased = 0
        while count := self._erase_some(condition):
            erased += count
        if erased:
            self.storage.sweep()
        return erased

    def _erase_some(self, condition: catalogue.Condition) -> int:
        with self.database.writer:
            with self.database.write() as db:
                query = sa.select(*scenes.c["id", "image", "source_id"]).where(condition)
                if not (rows := db.execute(query.limit(ERASE_SCENES)).all()):
                    return 0
                ids, images, source_ids = zip(*rows, strict=True)
                people = db.scalars(
                    sa.select(persons.c.id).where(persons.c.scene_id.in_(ids))
                ).all()
                db.execute(scenes.delete().where(scenes.c.id.in_(ids)))
                in_use = sa.exists().where(scenes.c.source_id == sources.c.id)
                db.execute(sources.delete().where(sources.c.id.in_(source_ids), ~in_use))
                self.storage.release(db, images)
            self.index.remove(np.array(people, np.int64))
        return len(ids)
