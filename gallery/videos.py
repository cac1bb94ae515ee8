"""Uploaded videos, as a queue of jobs. An upload is kept only until its job ends."""

import hashlib
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import IO, Any, NamedTuple

import sqlalchemy as sa

from gallery.catalogue import appearances, erased_sightings, queries
from gallery.catalogue.schema import erased, scenes, sources, videos
from gallery.records import (
    Filter,
    Lease,
    LeaseLost,
    NewVideo,
    NotFound,
    Span,
    Stay,
    Video,
    VideoState,
    fingerprint,
    scene_digest,
    to_microseconds,
)
from gallery.storage import Storage

MOST_ATTEMPTS = 10  # workers that may die on a video without getting any further
LOOKS_KEPT = 30.0  # seconds of footage after somebody who was erased has gone
UNFINISHED = videos.c.state.in_(["queued", "running"])
ORIGINAL = sa.func.coalesce(videos.c.original, videos.c.digest)
_VIDEOS = sa.select(
    *videos.c["id", "name", "captured_at", "rate", "duration", "position", "state", "detail"],
    *videos.c["unread", "time_source", "frame_rate", "live"],
    *sources.c["collection", "camera", "metadata"],
    sa.select(sa.func.count()).where(scenes.c.video_id == videos.c.id).label("scenes"),
).join_from(videos, sources)


class Job(NamedTuple):
    video: Video
    lease: Lease
    file: str
    original: bytes


def _video(row: Any) -> Video:
    return Video(**row._asdict() | {"unread": [tuple(span) for span in row.unread]})


def _read(db: sa.Connection, video_id: int) -> Video:
    if row := db.execute(_VIDEOS.where(videos.c.id == video_id)).first():
        return _video(row)
    raise NotFound(f"there is no video {video_id}")


def _insert(db: sa.Connection, new: NewVideo, **values: Any) -> int:
    values |= {name: value for name, value in vars(new).items() if name != "source"}
    values |= {"added_at": datetime.now(UTC), "source_id": queries.source_id(db, new.source)}
    return int(db.execute(videos.insert().returning(videos.c.id), values).scalar_one())


def _held(lease: Lease) -> queries.Condition:
    return (videos.c.id == lease.video_id) & (videos.c.lease == lease.token) & UNFINISHED


def advance(db: sa.Connection, lease: Lease, position: float | None, **more: Any) -> None:
    """Record progress and renew the lease, with whatever else the transaction stores."""
    attempts = sa.case((videos.c.position == position, videos.c.attempts), else_=0)
    until = datetime.now(UTC) + lease.length
    values = {"position": position, "attempts": attempts, "lease_ends": until, "detail": None}
    if not db.execute(videos.update().where(_held(lease)).values(values | more)).rowcount:
        raise LeaseLost


def covered_by(where: Filter) -> queries.Condition:
    """The videos that may have frames within a filter."""
    start = sa.type_coerce(videos.c.captured_at, sa.BigInteger)
    parts: list[queries.Condition] = [videos.c.source_id.in_(queries.source_ids(where))]
    if where.since:
        end = start + sa.func.coalesce(videos.c.duration, 1e9) * 1e6
        parts.append(end >= sa.literal(to_microseconds(where.since), sa.BigInteger))
    if where.until:
        parts.append(videos.c.captured_at <= where.until)
    return sa.and_(*parts)


class Videos:
    def __init__(self, storage: Storage) -> None:
        self.storage, self.database = storage, storage.database

    def add(self, new: NewVideo, content: IO[bytes]) -> tuple[Video, bool]:
        """Queue a video, and say whether it was here already. One that had stopped goes on."""
        content.seek(0)
        original = hashlib.file_digest(content, "sha256").digest()  # type: ignore[call-overload]
        rates = fingerprint([new.rate, new.frame_rate] if new.frame_rate else new.rate)
        digest, untimed = (
            scene_digest(original + rates, new.source, t) for t in (new.captured_at, None)
        )
        corrected = queries.same_file(videos, original, new.source, new.captured_at)
        corrected &= (videos.c.rate == new.rate) & (videos.c.frame_rate == new.frame_rate)
        # The first format read no time from a name, nor from some of a file's tags.
        older = (videos.c.digest == untimed) & (videos.c.name == new.name)
        older &= sa.literal(new.time_source in ("file", "name"))
        same = sa.select(videos.c.id, videos.c.state)
        same = same.where((videos.c.digest == digest) | corrected | older)
        same = same.order_by(videos.c.digest != digest).limit(1)
        stopped = ("cancelled", "failed")
        with self.database.read() as db:
            if (known := db.execute(same).first()) and known.state not in stopped:
                return _read(db, known.id), True
        content.seek(0)
        with self.storage.staged([content]) as (key,), self.database.write() as db:
            values: dict[str, Any] = {"state": "queued", "detail": None, "attempts": 0, "file": key}
            values["original"] = original
            erased_sightings.rename_file(db, digest, original)
            if not (known := db.execute(same).first()):
                _insert(db, new, digest=digest, **values)
            elif known.state in stopped:
                db.execute(videos.update().where(videos.c.id == known.id).values(values))
            else:
                return _read(db, known.id), True
            self.storage.claim(db, key)
            return _read(db, db.execute(same).one().id), False

    def begin_live(self, new: NewVideo, lease_length: timedelta) -> Job:
        """A connection to the camera of that name. Whoever was reading it can store no more."""
        earlier = videos.c.live & (videos.c.name == new.name)
        self.end(earlier, "done")
        original, token = secrets.token_bytes(32), secrets.token_hex(8)
        values = {
            "state": "running",
            "lease": token,
            "lease_ends": datetime.now(UTC) + lease_length,
        }
        with self.database.write() as db:
            key = _insert(db, new, live=True, digest=original, attempts=0, **values)
            erased_sightings.hand_on(db, earlier & (videos.c.id != key), key, original)
            job = Job(_read(db, key), Lease(key, token, lease_length), "", original)
        self.forget(earlier)
        return job

    def end_live(self, video_id: int) -> None:
        connection = videos.c.live & (videos.c.id == video_id)
        self.end(connection, "done")
        self.forget(connection)

    def forget_unclaimed_looks(self) -> None:
        """Those that wait for a camera's next connection do so until the last one's lease ends."""
        lapsed = videos.c.live & ~UNFINISHED & (videos.c.lease_ends < datetime.now(UTC))
        held = sa.select(erased.c.video_id).join(videos, videos.c.id == erased.c.video_id)
        with self.database.read() as db:
            ids = db.scalars(held.where(lapsed).distinct()).all()
        if ids:
            with self.storage.erasing(), self.database.write() as db:
                erased_sightings.forget_looks(db, ids)
            self.forget(videos.c.id.in_(ids))

    def get(self, video_id: int) -> Video:
        with self.database.read() as db:
            return _read(db, video_id)

    def page(self, limit: int, offset: int) -> tuple[list[Video], int]:
        with self.database.read() as db:
            newest = _VIDEOS.where(~videos.c.live).order_by(videos.c.id.desc())
            rows = db.execute(newest.limit(limit).offset(offset))
            listed = [_video(row) for row in rows]
            return listed, db.execute(sa.select(sa.func.count()).where(~videos.c.live)).scalar_one()

    def take(self, lease_length: timedelta) -> Job | None:
        """The oldest video that waits, or whose worker has fallen silent."""
        now = datetime.now(UTC)
        free = UNFINISHED & ((videos.c.state == "queued") | (videos.c.lease_ends < now))
        oldest = sa.select(*videos.c["id", "file", "attempts"], ORIGINAL.label("original"))
        oldest = oldest.where(free).order_by(videos.c.id)
        with self.database.read() as db:
            if not db.execute(oldest.limit(1)).first():
                return None
        self.end(free & videos.c.live, "done")
        self.end(free & (videos.c.attempts >= MOST_ATTEMPTS), "failed", "its workers kept dying")
        with self.database.write() as db:
            if not (row := db.execute(oldest.where(~videos.c.live).limit(1)).first()):
                return None
            lease = Lease(row.id, secrets.token_hex(8), lease_length)
            values = {"lease": lease.token, "lease_ends": now + lease_length, "state": "running"}
            db.execute(
                videos.update()
                .where(videos.c.id == row.id)
                .values(attempts=row.attempts + 1, **values)
            )
            return Job(_read(db, row.id), lease, row.file, row.original)

    def report(
        self, job: Job, position: float | None, stay: Stay | None, unread: Sequence[Span]
    ) -> None:
        """Record progress, and how long the last stored frame's people have stayed in view."""
        with self.database.write() as db:
            advance(db, job.lease, position, unread=unread)
            if stay and stay.end > stay.start:
                appearances.prolong(db, job.video.id, job.video.captured_at, stay)
                erased_sightings.prolong(db, job.original, stay)
            erased_sightings.forget_looks(db, [job.video.id], (position or 0) - LOOKS_KEPT)

    def give_back(self, lease: Lease, detail: str | None = None) -> None:
        with self.database.write() as db:
            db.execute(
                videos.update()
                .where(_held(lease))
                .values(state="queued", lease=None, attempts=0, detail=detail)
            )

    def finish(self, lease: Lease, failure: str | None = None) -> None:
        self.end(_held(lease), "failed" if failure else "done", failure)

    def cancel(self, video_id: int) -> Video:
        """Stop a job. The scenes that it has stored stay."""
        self.end(videos.c.id == video_id, "cancelled")
        return self.get(video_id)

    def end(self, which: queries.Condition, state: VideoState, detail: str | None = None) -> None:
        """End those jobs, and take their uploads off the disk."""
        with self.storage.files.room_to_erase():
            with self.database.write() as db:
                query = sa.select(*videos.c["id", "file", "live"]).where(which, UNFINISHED)
                rows = db.execute(query).all()
                files = {row.id: row.file for row in rows}
                self.storage.release(db, [*filter(None, files.values())])
                erased_sightings.forget_looks(db, [row.id for row in rows if not row.live])
                ended = videos.update().where(videos.c.id.in_(files))
                db.execute(ended.values(state=state, detail=detail, file=None, lease=None))
            if files:
                self.storage.sweep()

    def forget(self, which: queries.Condition) -> None:
        """Drop the records of those videos, if they have ended and have no scenes left."""
        empty = ~UNFINISHED & ~sa.exists().where(scenes.c.video_id == videos.c.id)
        empty &= ~sa.exists().where(erased.c.video_id == videos.c.id)
        with self.database.write() as db:
            gone = db.scalars(videos.delete().where(which, empty).returning(videos.c.source_id))
            queries.drop_unused_sources(db, gone.all())
