"""The stored images."""

import errno
import os
import secrets
from pathlib import Path

from gallery.records import DiskFull

IMAGES_FOLDER = "images"


def new_key() -> str:
    token = secrets.token_hex(16)
    return f"{token[:2]}/{token[2:]}"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class FileStore:
    """A file is written once, under a new key, and is on the disk when `put` returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def put(self, key: str, data: bytes) -> None:
        path = self.folder / key
        try:
            if not path.parent.exists():
                path.parent.mkdir(0o700, parents=True, exist_ok=True)
                _sync(self.folder)
            path.touch(0o600)
            path.write_bytes(data)
            _sync(path)
            _sync(path.parent)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFull from error
            raise

    def get(self, key: str) -> bytes:
        return (self.folder / key).read_bytes()

    def delete(self, key: str) -> None:
        (self.folder / key).unlink(missing_ok=True)
