"""A gallery's folder: the catalogue and the images, held by one process and kept in step."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

import sqlalchemy as sa
from filelock import FileLock, Timeout

from gallery.database import CATALOGUE_FILE, Database
from gallery.files import IMAGES_FOLDER, FileStore, new_key
from gallery.records import GalleryError, NotFound
from gallery.schema import loose_files, scenes

TIME_TO_COMMIT = timedelta(minutes=10)
SWEEP_FILES = 500


class Storage:
    """A file that no scene holds is always listed in `loose_files`, so a crash strands none."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.lock = FileLock(folder / "lock", mode=0o600, thread_local=False)
        try:
            self.lock.acquire(blocking=False)
        except Timeout as error:
            raise GalleryError(f"another hamw process is using {folder}") from error
        try:
            self.files = FileStore(folder / IMAGES_FOLDER)
            path = folder / CATALOGUE_FILE
            if not (path.exists() and path.stat().st_size) and self.files.folder.exists():
                raise GalleryError(f"{path} is missing, but its images are there: restore a backup")
            path.touch(0o600)
            self.database = Database(path)
            self.database.migrate()
            self.sweep(datetime.max.replace(tzinfo=UTC))
        except BaseException:
            self.lock.release()
            raise

    def put(self, images: Sequence[bytes]) -> list[str]:
        """Store files. The transaction that gives them to scenes must `claim` them."""
        keys, due = [new_key() for _ in images], datetime.now(UTC) + TIME_TO_COMMIT
        with self.database.write() as db:
            db.execute(loose_files.insert(), [{"key": key, "due": due} for key in keys])
        try:
            for key, image in zip(keys, images, strict=True):
                self.files.put(key, image)
        except BaseException:
            self.discard(keys)
            raise
        return keys

    def discard(self, keys: Sequence[str]) -> None:
        """Remove files that were `put` and never claimed."""
        for key in keys:
            self.files.delete(key)

    def claim(self, db: sa.Connection, key: str) -> None:
        if not db.execute(loose_files.delete().where(loose_files.c.key == key)).rowcount:
            raise TimeoutError("an image waited so long for its scene that it was swept away")

    def release(self, db: sa.Connection, keys: Sequence[str]) -> None:
        """Mark files for the next `sweep`."""
        now = datetime.now(UTC)
        db.execute(loose_files.insert(), [{"key": key, "due": now} for key in keys])

    def sweep(self, due_by: datetime | None = None) -> None:
        """Take what has been erased off the disk."""
        due = sa.select(loose_files.c.key).where(loose_files.c.due <= (due_by or datetime.now(UTC)))
        while True:
            with self.database.write() as db:
                keys = db.scalars(due.limit(SWEEP_FILES)).all()
                self.discard(keys)
                db.execute(loose_files.delete().where(loose_files.c.key.in_(keys)))
            if len(keys) < SWEEP_FILES:
                break
        self.database.scrub()

    def image(self, scene_id: int) -> tuple[str, bytes]:
        """A scene's key and file."""
        missing = None
        while True:
            with self.database.read() as db:
                key = db.scalar(sa.select(scenes.c.image).where(scenes.c.id == scene_id))
            if key is None:
                raise NotFound(f"there is no scene {scene_id}")
            if key == missing:
                raise NotFound(f"the image of scene {scene_id} is missing from {IMAGES_FOLDER}/")
            try:
                return key, self.files.get(key)
            except FileNotFoundError:  # erased or replaced just now?
                missing = key

    def close(self) -> None:
        self.database.close()
        self.lock.release()
