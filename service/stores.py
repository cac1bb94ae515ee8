"""Opening the stores that the settings name: a folder, or PostgreSQL, Milvus and S3."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from gallery.database import Postgres
from gallery.feeds import MemoryFeed, OutboxFeed
from gallery.gallery import Gallery
from gallery.index.base import Selection
from gallery.index.faiss_index import FaissIndex, gpu_count
from gallery.index.shortlists import FastScan, GpuScan
from gallery.storage import Storage, embedded_storage, shared_storage
from inference.bundle import Manifest
from service.settings import Settings


@contextmanager
def open_storage(
    settings: Settings, dimensions: int
) -> Iterator[tuple[Storage, OutboxFeed | None]]:
    """The feed is that of the shared index, if there is one."""
    if not (settings.database_url and settings.images_url and settings.milvus_url):
        with embedded_storage(settings.data_dir) as storage:
            yield storage, None
        return
    try:
        from gallery.index.milvus_index import MilvusIndex
    except ImportError as error:
        raise ValueError(
            "shared stores need the `cluster` extra: pip install '.[cluster]'"
        ) from error
    token, name = settings.milvus_token.get_secret_value(), settings.milvus_collection
    with (
        shared_storage(settings.database_url.get_secret_value(), settings.images_url) as storage,
        closing(MilvusIndex(settings.milvus_url, token, name, dimensions)) as index,
    ):
        assert isinstance(storage.database, Postgres)
        feed = OutboxFeed(storage.database, index)
        if not index.count(Selection()):  # new, or lost
            feed.note_everybody()
        feed.flush()
        yield storage, feed


@contextmanager
def open_gallery(settings: Settings, manifest: Manifest) -> Iterator[Gallery]:
    with open_storage(settings, manifest.dimensions) as (storage, shared):
        if shared:
            yield Gallery(storage, shared, manifest.fingerprint)
            return
        shortlist = GpuScan if settings.device != "cpu" and gpu_count() else FastScan
        feed = MemoryFeed(storage.database, FaissIndex(manifest.dimensions, shortlist))
        yield Gallery(storage, feed, manifest.fingerprint)
