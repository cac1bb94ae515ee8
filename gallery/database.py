"""The catalogue's database: connections, transactions and migrations."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from gallery.records import DiskFull, GalleryError

CATALOGUE_FILE = "catalogue.db"
PRAGMAS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # an acknowledged write survives a power cut
    "secure_delete = ON",  # erased rows are overwritten
    "foreign_keys = ON",
    "temp_store = MEMORY",  # nothing about people goes to a temporary folder
)
NEW_FILE_PRAGMAS = (
    "page_size = 8192",  # 7 people to a page
    "auto_vacuum = FULL",  # freed pages go back to the disk
)


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # transactions begin where we say, before DDL too
    is_new = connection.execute("PRAGMA page_count").fetchone()[0] == 0
    for pragma in (*(NEW_FILE_PRAGMAS if is_new else ()), *PRAGMAS):
        connection.execute(f"PRAGMA {pragma}")


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        url = sa.URL.create("sqlite", database=str(path))
        self.engine = sa.create_engine(url, max_overflow=-1, hide_parameters=True)
        sa.event.listen(self.engine, "connect", _configure)
        self.writer = threading.RLock()

    def migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", "gallery:migrations")
        try:
            with self.write() as connection:
                config.attributes["connection"] = connection
                command.upgrade(config, "head")
        except CommandError as error:
            raise GalleryError(f"{self.path} was written by a newer hamw: upgrade") from error
        except sa.exc.DatabaseError as error:
            raise GalleryError(f"{self.path}: {error.orig}; restore a backup") from error

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """Every statement sees the same moment."""
        with self.engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        try:
            with self.writer, self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
        except sa.exc.OperationalError as error:
            if getattr(error.orig, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                raise DiskFull from error
            raise

    def scrub(self) -> None:
        """Empty the write-ahead log, which holds erased rows' old pages.

        A long reader, such as a backup, can hold this up; then a later call does it.
        """
        with self.writer, self.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA busy_timeout = 250")
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
            connection.exec_driver_sql("PRAGMA busy_timeout = 5000")

    def close(self) -> None:
        self.engine.dispose()
