"""Embedding stored people again, when another model made their vectors."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from gallery.gallery import Gallery
from gallery.records import FileMissing, NotFound, Person, Scene, Vectors
from gallery.reembedding import NewVector
from inference.media import paint
from inference.media.colour import is_grey
from inference.media.images import NO_LIMIT, BadImage, decode
from inference.scheduling.engine import Engine, ModelQueues
from service.pictures import Pictures

MOST_PAINT = 0.4  # of a box: with more, a vector would say more of the paint than of the person
SCENES_A_TURN = 8
RETRY_SECONDS = 60.0  # before another pass, when only unreadable scenes are left
COUNTING_SHARE = 0.02  # of the time, at most, goes to counting who is left

log = logging.getLogger("hamw")


class PaintedOver(BadImage):
    def __init__(self, person_id: int) -> None:
        super().__init__(f"person {person_id} is painted over by an erasure: use another example")


@dataclass(frozen=True)
class Progress:
    """In people. It may lag, but `pending` is 0 only when nobody waits."""

    done: int = 0  # by this process
    pending: int = 0
    painted_over: int = 0  # who are left out of searches for good
    unreadable: int = 0  # of the pending, whose picture is missing or damaged


def _describe(queues: ModelQueues, content: bytes, people: Sequence[Person]) -> list[NewVector]:
    image, boxes = decode(content, NO_LIMIT).image, [person.box for person in people]
    shares, vectors = paint.painted_shares(content, image, boxes), queues.describe(image, boxes)
    grey = is_grey(image)
    return [
        NewVector(person.id, vector if share <= MOST_PAINT else None, share or None, grey)
        for person, vector, share in zip(people, vectors, shares, strict=True)
    ]


class Reembedding:
    def __init__(self, engine: Engine, gallery: Gallery, pictures: Pictures) -> None:
        self.engine, self.gallery, self.pictures = engine, gallery, pictures
        self.backlog = gallery.backlog
        self.unreadable: dict[int, int] = {}  # people by scene
        self.count_at = self.retry_at = 0.0
        self.progress = Progress()
        self._count()

    def _count(self) -> None:
        if (start := time.monotonic()) < self.count_at and self.progress.pending:
            return
        pending = self.backlog.people()
        unreadable = min(pending, sum(self.unreadable.values()))
        self.progress = Progress(self.progress.done, pending, self.backlog.left_out(), unreadable)
        took = time.monotonic() - start
        self.count_at = start + took / COUNTING_SHARE if took > 0.01 else 0

    def current(self) -> Progress:
        """Ask before a search. A replica of another model may have added people just now."""
        if not self.progress.pending and self.gallery.storage.is_shared:
            return replace(self.progress, pending=self.backlog.people())
        return self.progress

    def work(self) -> int:
        """Do a few of the newest scenes that wait. Returns how many were tried."""
        self._count()
        if time.monotonic() < self.retry_at or not self.backlog.any():
            return 0
        scenes = self.backlog.take(SCENES_A_TURN)
        if not scenes and self.unreadable:
            self.retry_at = time.monotonic() + RETRY_SECONDS
        for scene in scenes:
            self._redo(scene)
            self._count()
        return len(scenes)

    def _redo(self, scene: Scene) -> None:
        def embed(key: str, content: bytes) -> bool:
            vectors[:] = _describe(self.engine.bulk, content, people)
            return self.backlog.store(scene.id, key, vectors)

        people = scene.persons
        vectors: list[NewVector] = []
        with suppress(NotFound):  # erased meanwhile
            try:
                if not (
                    self.pictures.using(scene, embed) if people else self.backlog.store(scene.id)
                ):
                    return  # painted meanwhile, which leaves it to the next pass
            except (FileMissing, BadImage) as error:
                if scene.id not in self.unreadable:
                    log.warning("scene %s cannot be embedded again: %s", scene.id, error)
                self.unreadable[scene.id] = len(people)
                return
            self.unreadable.pop(scene.id, None)
            before = self.progress
            self.progress = replace(
                before,
                done=before.done + len(people),
                pending=max(0, before.pending - len(people)),
                painted_over=before.painted_over + sum(new.vector is None for new in vectors),
            )

    def run(self, on_progress: Callable[[Progress], None]) -> int:
        """Do everything that can be done now. Returns the number of scenes."""
        before = left = self.backlog.scenes()
        while left:
            while self.work():
                on_progress(self.progress)
            if left == (left := self.backlog.scenes()):
                break
        self.count_at = 0
        self._count()
        return before - left

    def vector(self, person_id: int) -> Vectors:
        """A stored person's embedding. If it is not their turn yet, one is made for the moment."""
        match, vector = self.gallery.person(person_id)
        if vector is None:
            scene = self.gallery.scene(match.scene_id)
            person = Person(person_id, match.box, 1, match.appearance_id, None)
            ((_, vector, *_),) = self.pictures.using(
                scene, lambda _, content: _describe(self.engine.urgent, content, [person]), True
            )
        if vector is None:
            raise PaintedOver(person_id)
        return vector
