"""Stored images and videos, in a folder or in S3-compatible storage."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import fsspec

from gallery.records import DiskFull, Unavailable

IMAGES_FOLDER = "images"
RESERVE = 64 << 20  # bytes left free, so that the catalogue has room to erase from a full disk
BLOCK = 8 << 20


def new_key() -> str:
    token = secrets.token_hex(16)
    return f"{token[:2]}/{token[2:]}"


class FileStore:
    """A file is written once, under a new key, and is safe when `put` returns."""

    def __init__(self, url: str, **options: Any) -> None:
        self.system, self.root = fsspec.url_to_fs(url, use_listings_cache=False, **options)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise
        except Exception as error:
            raise Unavailable("image store") from error

    def create(self) -> None:
        """Make the bucket, unless it is there."""
        with self._errors():
            self.system.makedirs(self.root, exist_ok=True)

    def put(self, key: str, content: IO[bytes]) -> None:
        with self._errors(), self.system.open(f"{self.root}/{key}", "wb") as file:
            shutil.copyfileobj(content, file, BLOCK)

    def get(self, key: str) -> bytes:
        with self._errors():
            content: bytes = self.system.cat_file(f"{self.root}/{key}")
            return content

    def open(self, key: str) -> IO[bytes]:
        with self._errors():
            file: IO[bytes] = self.system.open(f"{self.root}/{key}", "rb", block_size=BLOCK)
            return file

    def delete(self, keys: Sequence[str]) -> None:
        for key in keys:
            with suppress(FileNotFoundError), self._errors():
                self.system.rm_file(f"{self.root}/{key}")


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class FolderStore(FileStore):
    """A local folder, where privacy and durability are ours to see to."""

    def __init__(self, folder: Path) -> None:
        self.system, self.root = fsspec.filesystem("file"), str(folder.absolute())
        self.folder = folder

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise DiskFull from error
            raise

    def put(self, key: str, content: IO[bytes]) -> None:
        path, size = self.folder / key, content.seek(0, os.SEEK_END)
        content.seek(0)
        if shutil.disk_usage(self.folder.parent).free < size + RESERVE:
            raise DiskFull
        with self._errors():
            for folder in (self.folder, path.parent):
                if not folder.exists():
                    folder.mkdir(0o700, exist_ok=True)
                    _sync(folder.parent)
            path.touch(0o600)
            super().put(key, content)
            _sync(path)
            _sync(path.parent)

    def delete(self, keys: Sequence[str]) -> None:
        super().delete(keys)
        for folder in {(self.folder / key).parent for key in keys}:
            with suppress(FileNotFoundError):  # or a power cut could bring an erased file back
                _sync(folder)
