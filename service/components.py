"""The service's use cases and background work, started and stopped together."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import partial

from gallery.cases import CaseStore
from gallery.crowd import CrowdCache
from gallery.gallery import Gallery
from gallery.hits import Hits
from gallery.watches import Watches
from inference.runtimes import open_runtimes
from inference.scheduling.engine import Engine
from service.cameras.config import load_cameras
from service.cameras.duty import Cameras
from service.cases.keeping import Cases
from service.chores import Chore
from service.clips import Clips
from service.corrections import Corrections
from service.erasure import Erasure
from service.exports.files import Exports
from service.ingest.path import IngestPath
from service.ingest.photos import Photos
from service.ingest.reembedding import Reembedding
from service.ingest.videos import VideoJobs
from service.logs import Audit
from service.memory import PictureMemory
from service.pictures import Pictures
from service.precedence import Precedence
from service.proof import Proof
from service.search.finding import Finder
from service.search.judging import Statistics
from service.search.notices import Explainer
from service.settings import Settings
from service.stores import open_gallery
from service.uploads import ImageReader
from service.watches.watching import Watching
from service.watches.webhook import Webhook

UPKEEP_SECONDS, REEMBEDDING_POLL_SECONDS = 5.0, 1.0
WATCH_SECONDS = 0.25


@dataclass(frozen=True)
class Components:
    settings: Settings
    engine: Engine
    gallery: Gallery
    audit: Audit
    photos: Photos
    videos: VideoJobs
    cameras: Cameras
    reembedding: Reembedding
    finder: Finder
    watching: Watching
    pictures: Pictures
    clips: Clips
    cases: Cases
    exports: Exports
    erasure: Erasure
    corrections: Corrections
    explainer: Explainer


def open_engine(settings: Settings) -> Engine:
    bundle = settings.open_bundle()
    return Engine(bundle, open_runtimes(bundle, settings.runtime_choice, Proof(bundle).admit))


@contextmanager
def open_components(settings: Settings) -> Iterator[Components]:
    """Nothing runs in the background yet."""
    cameras = load_cameras(settings.cameras)
    with ExitStack() as stack:
        enter = stack.enter_context
        with ThreadPoolExecutor(1) as loader:  # the model loads while the index fills
            loading = loader.submit(lambda: enter(open_engine(settings)))
            gallery = enter(open_gallery(settings, settings.open_bundle().manifest))
            engine = loading.result()
        memory, path = PictureMemory(), enter(closing(IngestPath(engine, gallery)))
        reader, precedence = ImageReader(settings, memory), Precedence()
        pictures = Pictures(gallery, memory, precedence)
        reembedding = Reembedding(engine, gallery, pictures)
        learn = partial(Statistics.ready, engine.manifest.calibration)
        statistics = CrowdCache(gallery.database, gallery.space, learn)
        explainer = Explainer(gallery, settings.timezone)
        audit = enter(closing(Audit(settings.data_dir)))
        finder = Finder(
            engine, gallery, reader, reembedding, precedence, explainer, pictures, statistics
        )
        watching = Watching(
            finder,
            Watches(gallery.storage, gallery.space),
            Hits(gallery.database, gallery.space),
            partial(audit.record, role="watch"),
            has_webhook=bool(settings.webhook_url),
        )
        clips = Clips(gallery, pictures)
        cases = Cases(CaseStore(gallery.storage, gallery.space), finder, pictures, watching)
        yield Components(
            settings=settings,
            engine=engine,
            gallery=gallery,
            audit=audit,
            photos=Photos(path, reader, settings),
            videos=VideoJobs(path, settings),
            cameras=Cameras(path, settings, cameras),
            reembedding=reembedding,
            finder=finder,
            watching=watching,
            pictures=pictures,
            clips=clips,
            cases=cases,
            exports=Exports(gallery, pictures, clips, cases, settings.timezone),
            erasure=Erasure(gallery, pictures),
            corrections=Corrections(gallery, path.thresholds),
            explainer=explainer,
        )


@contextmanager
def _sending_hits(parts: Components) -> Iterator[None]:
    with ExitStack() as stack:
        if parts.settings.webhook_url:
            webhook = stack.enter_context(closing(Webhook(parts.watching.hits, parts.settings)))
            stack.enter_context(Chore("calling the webhook", webhook.send_one, WATCH_SECONDS))
        yield


@contextmanager
def start(settings: Settings) -> Iterator[Components]:
    with open_components(settings) as parts:

        def tidy() -> None:
            parts.gallery.videos.forget_unclaimed_looks()
            if settings.retention_days:
                parts.erasure.expire(settings.retention_days, parts.audit.record)
                parts.cases.expire(settings.retention_days, parts.audit.record)
            parts.watching.tidy()
            parts.gallery.erase.tidy()

        with (
            parts.videos.chore,
            parts.cameras,
            Chore("checking watches", parts.watching.check, WATCH_SECONDS),
            _sending_hits(parts),
            Chore("embedding again", parts.reembedding.work, REEMBEDDING_POLL_SECONDS),
            Chore("index upkeep", parts.gallery.updater.maintain, UPKEEP_SECONDS),
            Chore("drawing the crowd", parts.finder.statistics.maintain, UPKEEP_SECONDS),
            Chore("tidying", tidy, UPKEEP_SECONDS),
        ):
            yield parts
