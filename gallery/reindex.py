"""Moving a gallery to another model. Ids and boxes stay; the embeddings are made again."""

from collections.abc import Callable, Iterator, Sequence

import sqlalchemy as sa

from gallery import catalogue
from gallery.feeds import Feed
from gallery.records import Box, Vectors
from gallery.schema import persons, scenes
from gallery.storage import Storage


def stale_scenes(storage: Storage, model: str) -> Sequence[int]:
    with storage.database.read() as db:
        return db.scalars(sa.select(scenes.c.id).where(catalogue.made_by_another(model))).all()


def reindex(
    storage: Storage, feed: Feed | None, model: str, describe: Callable[[bytes, list[Box]], Vectors]
) -> Iterator[int]:
    """Yields each scene's id once it is done. Stopping loses nothing: a new run does the rest.

    Only an index that outlives the process needs a `feed`.
    """
    for scene_id in stale_scenes(storage, model):
        with storage.database.read() as db:
            people = catalogue.read_scenes(db, [scene_id])[0].persons
        vectors = describe(storage.image(scene_id)[1], [p.box for p in people]) if people else ()
        with storage.database.write() as db:
            for person, vector in zip(people, vectors, strict=True):
                update = persons.update().where(persons.c.id == person.id)
                db.execute(update.values(embedding=catalogue.pack(vector)))
            db.execute(scenes.update().where(scenes.c.id == scene_id).values(model=model))
            if feed:
                feed.note(db, [person.id for person in people])
        yield scene_id
    if feed:
        feed.flush()
