"""How an index hears of the catalogue's changes.

A transaction only notes whom it touched. Afterwards the feed looks those people up: who is there
is added to the index, who is not is removed. So neither a rollback nor a repeat can mislead it.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
import sqlalchemy as sa

from gallery import catalogue
from gallery.database import Database, Postgres
from gallery.index.base import VectorIndex
from gallery.schema import persons, unindexed

FLUSH_ROWS = 4096


class Feed(Protocol):
    @property
    def index(self) -> VectorIndex: ...

    def note(self, db: sa.Connection, ids: Sequence[int]) -> None: ...

    def flush(self) -> None:
        """On return, the index knows of every change that was committed before the call."""


def _tell(index: VectorIndex, db: sa.Connection, ids: Sequence[int]) -> None:
    gone = set(ids)
    for entries in catalogue.entries(db, ids):
        index.add(entries)
        gone.difference_update(entries.ids.tolist())
    if gone:
        index.remove(np.array(list(gone), np.int64))


class MemoryFeed:
    """For an index that lives and dies with this process."""

    def __init__(self, database: Database, index: VectorIndex) -> None:
        self.database, self.index = database, index
        self.pending: set[int] = set()  # guarded by the database's writer lock
        with database.read() as db, ThreadPoolExecutor(1) as adder:
            adding = adder.submit(lambda: None)
            for entries in catalogue.entries(db):  # read while the last are being added
                adding.result()
                adding = adder.submit(index.add, entries)
            adding.result()

    def note(self, db: sa.Connection, ids: Sequence[int]) -> None:
        self.pending.update(ids)

    def flush(self) -> None:
        with self.database.writer:
            while ids := sorted(self.pending)[:FLUSH_ROWS]:
                with self.database.read() as db:
                    _tell(self.index, db, ids)
                self.pending.difference_update(ids)


class OutboxFeed:
    """For an index on a server. The notes are a table, so any replica finishes another's work."""

    def __init__(self, database: Postgres, index: VectorIndex) -> None:
        self.database, self.index = database, index

    def note(self, db: sa.Connection, ids: Sequence[int]) -> None:
        if ids:
            db.execute(unindexed.insert(), [{"person_id": person} for person in ids])

    def note_everybody(self) -> None:
        with self.database.write() as db:
            db.execute(unindexed.insert().from_select(["person_id"], sa.select(persons.c.id)))

    def flush(self) -> None:
        while self.flush_some() == FLUSH_ROWS:
            pass

    def flush_some(self) -> int:
        # One feeder at a time, or a late "add" could undo another replica's "remove".
        with self.database.write(Postgres.FEEDERS) as db:
            rows = db.execute(unindexed.select().order_by(unindexed.c.id).limit(FLUSH_ROWS)).all()
            if rows:
                _tell(self.index, db, [row.person_id for row in rows])
                db.execute(unindexed.delete().where(unindexed.c.id.in_([row.id for row in rows])))
        return len(rows)
