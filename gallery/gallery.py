"""The gallery: add, look up, search and erase. The catalogue is the truth; indexes follow it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from io import BytesIO

import sqlalchemy as sa

from gallery import appearances, catalogue, search
from gallery.feeds import Feed
from gallery.records import (
    Box,
    Filter,
    Found,
    GalleryError,
    Match,
    NewScene,
    NotFound,
    Scene,
    SourceSummary,
    Vectors,
)
from gallery.schema import persons, scenes, videos
from gallery.storage import Storage
from gallery.videos import Videos, advance, covered_by

ERASE_SCENES = 200  # a transaction's worth, so that other writers get their turn


class Gallery:
    def __init__(self, storage: Storage, feed: Feed, model: str) -> None:
        """`model` names what makes the embeddings. Those of another model are never compared."""
        self.storage, self.feed, self.model = storage, feed, model
        self.database, self.index, self.videos = storage.database, feed.index, Videos(storage)
        with self.database.read() as db:
            self._check_model(db)

    def _check_model(self, db: sa.Connection) -> None:
        if db.scalar(sa.select(scenes.c.id).where(catalogue.made_by_another(self.model)).limit(1)):
            raise GalleryError(
                "this gallery holds embeddings of another model: "
                "serve it with that model, or run `hamw reindex` with this one"
            )

    def add(self, new: Sequence[NewScene]) -> list[Scene]:
        """Store scenes, all or none. One that is here already is returned as it is."""
        ids = []
        with (
            self.storage.staged([BytesIO(scene.image) for scene in new]) as keys,
            self.database.write() as db,
        ):
            self._check_model(db)  # a replica may have been started with another
            for scene, key in zip(new, keys, strict=True):
                if scene.lease:
                    advance(db, scene.lease, scene.offset)
                if (scene_id := catalogue.scene_id(db, scene.digest)) is None:
                    links = appearances.link(db, scene)
                    scene_id = catalogue.insert(db, scene, key, self.model, links)
                    self.storage.claim(db, key)
                ids.append(scene_id)
            stored = catalogue.read_scenes(db, ids)
            self.feed.note(db, [person.id for scene in stored for person in scene.persons])
        self.feed.flush()
        return stored

    def known(self, digest: bytes) -> Scene | None:
        with self.database.read() as db:
            if (scene_id := catalogue.scene_id(db, digest)) is None:
                return None
            (scene,) = catalogue.read_scenes(db, [scene_id])
        self.feed.flush()  # the request that stored it may have failed before it was searchable
        return scene

    def scene(self, scene_id: int) -> Scene:
        with self.database.read() as db:
            if found := catalogue.read_scenes(db, [scene_id]):
                return found[0]
        raise NotFound(f"there is no scene {scene_id}")

    def image(self, scene_id: int) -> bytes:
        return self.storage.image(scene_id)[1]

    def person(self, person_id: int) -> tuple[Match, Vectors]:
        """Where a person is, and their embedding."""
        with self.database.read() as db:
            if rows := search.read_people(db, [person_id]):
                return search.as_match(rows[0], 1.0), catalogue.unpack([rows[0].embedding])[0]
        raise NotFound(f"there is no person {person_id}")

    def page(self, where: Filter, limit: int, offset: int = 0) -> tuple[list[Scene], int]:
        with self.database.read() as db:
            return catalogue.page(db, where, limit, offset)

    def sources(self) -> list[SourceSummary]:
        with self.database.read() as db:
            return catalogue.summaries(db)

    def search(
        self,
        query: Vectors,
        count: int,
        where: Filter,
        grouped: bool = False,
        without: Collection[int] = (),
    ) -> Found:
        """Grouped, there is one match an appearance, and `without` leaves out whole appearances."""
        with self.database.read() as db:
            return search.search(db, self.index, query, count, where, grouped, without)

    def erase_scene(self, scene_id: int) -> None:
        if not self._erase(scenes.c.id == scene_id, sa.false()):
            raise NotFound(f"there is no scene {scene_id}")

    def erase_video(self, video_id: int) -> int:
        """Like the other erasures, this returns how many scenes went."""
        self.videos.get(video_id)
        return self._erase(scenes.c.video_id == video_id, videos.c.id == video_id)

    def erase(self, where: Filter) -> int:
        return self._erase(catalogue.condition(where), covered_by(where))

    def expire(self, before: datetime) -> int:
        """Erase what was added before then."""
        return self._erase(scenes.c.added_at < before, videos.c.added_at < before)

    def erase_person(self, person_id: int, blank: Callable[[bytes, Box], bytes]) -> int:
        """`blank` paints a box out of an image file. Returns how many detections went."""
        replaced = 0
        while not replaced:  # somebody else in the scene may be erased at the same moment
            person, _ = self.person(person_id)
            old, image = self.storage.image(person.scene_id)
            with (
                self.storage.staged([BytesIO(blank(image, person.box))]) as (new,),
                self.database.write() as db,
            ):
                unchanged = (scenes.c.id == person.scene_id) & (scenes.c.image == old)
                if replaced := db.execute(
                    scenes.update().where(unchanged).values(image=new)
                ).rowcount:
                    db.execute(persons.delete().where(persons.c.id == person_id))
                    self.storage.claim(db, new)
                    self.storage.release(db, [old])
                    self.feed.note(db, [person_id])
        self.tidy()
        return 1

    def erase_appearance(self, person_id: int, blank: Callable[[bytes, Box], bytes]) -> int:
        same = persons.c.appearance_id == self.person(person_id)[0].appearance_id
        with self.database.read() as db:
            others = db.scalars(
                sa.select(persons.c.id).where(same, persons.c.id != person_id)
            ).all()
        erased = 0
        for person in (*others, person_id):  # the named one last, so that a repeat finds the rest
            with suppress(NotFound):
                erased += self.erase_person(person, blank)
        return erased

    def tidy(self) -> None:
        """Bring the index and the stored files into line with the catalogue."""
        self.feed.flush()
        self.storage.sweep()

    def _erase(self, which_scenes: catalogue.Condition, which_videos: catalogue.Condition) -> int:
        self.videos.end(which_videos, "cancelled")  # first, or they would go on adding scenes
        erased = 0
        while count := self._erase_some(which_scenes):
            erased += count
        self.videos.forget(which_videos)
        self.tidy()
        return erased

    def _erase_some(self, condition: catalogue.Condition) -> int:
        with self.database.write() as db:
            query = sa.select(*scenes.c["id", "image", "source_id"]).where(condition)
            if not (rows := db.execute(query.limit(ERASE_SCENES)).all()):
                return 0
            ids, images, source_ids = zip(*rows, strict=True)
            people = sa.select(persons.c.id).where(persons.c.scene_id.in_(ids))
            self.feed.note(db, db.scalars(people).all())
            db.execute(scenes.delete().where(scenes.c.id.in_(ids)))
            catalogue.drop_unused_sources(db, source_ids)
            self.storage.release(db, images)
        self.feed.flush()
        return len(ids)
