from dataclasses import replace
from datetime import timedelta
from io import BytesIO

import pytest

from gallery.records import Filter, LeaseLost, NewVideo, Source
from gallery.videos import MOST_ATTEMPTS
from tests.support.scenes import at, scene, stored_files

LONG, OVER = timedelta(minutes=5), timedelta(seconds=-1)


def queue(gallery):
    new = NewVideo("clip.mp4", Source(camera="door"), at(100), 1.0, 60.0)
    return gallery.videos.add(new, BytesIO(b"footage"))


def store(gallery, job, offset):
    frame = scene(offset, camera="door", seconds=100 + offset)
    return gallery.add([replace(frame, lease=job.lease, offset=float(offset))])


def test_a_job_has_one_worker_until_its_lease_runs_out(gallery):
    queue(gallery)
    first = gallery.videos.take(OVER)
    store(gallery, first, 7)
    second = gallery.videos.take(LONG)
    assert (second.video.position, gallery.videos.take(LONG)) == (7, None)
    with pytest.raises(LeaseLost):
        store(gallery, first, 8)
    gallery.videos.finish(second.lease)
    video, existing = queue(gallery)
    assert (video.state, video.scenes, existing) == ("done", 1, True)
    assert len(stored_files(gallery)) == 1  # the upload has gone


def test_a_cancelled_job_goes_on_when_the_video_is_sent_again(gallery):
    video, _ = queue(gallery)
    store(gallery, gallery.videos.take(LONG), 7)
    assert gallery.videos.cancel(video.id).state == "cancelled"
    assert len(stored_files(gallery)) == 1
    assert queue(gallery)[0].id == video.id
    assert gallery.videos.take(LONG).video.position == 7


def test_a_video_that_kills_its_workers_is_given_up(gallery):
    video, _ = queue(gallery)
    assert [bool(gallery.videos.take(OVER)) for _ in range(MOST_ATTEMPTS + 1)] == [
        True
    ] * MOST_ATTEMPTS + [False]
    assert gallery.videos.get(video.id).state == "failed"


def test_erasure_reaches_an_upload_that_is_still_being_indexed(gallery):
    queue(gallery)
    job = gallery.videos.take(LONG)
    gallery.erase.within(Filter(camera="door", since=at(161)))
    gallery.erase.within(Filter(camera="hall"))
    store(gallery, job, 1)
    assert gallery.erase.within(Filter(camera="door", until=at(130))) == 1
    with pytest.raises(LeaseLost):
        store(gallery, job, 2)
    assert (stored_files(gallery), gallery.videos.page(9, 0)) == ([], ([], 0))


@pytest.mark.parametrize(("lease", "is_handed_on"), [(LONG, True), (OVER, False)])
def test_an_erased_look_waits_a_while_for_the_cameras_next_connection(gallery, lease, is_handed_on):
    door = NewVideo("door", Source(camera="door"), at(100), 1.0, None)
    (stored,) = store(gallery, first := gallery.videos.begin_live(door, lease), 7)
    gallery.erase.mark(stored.persons[0].id, whole_appearance=True)
    gallery.erase.within(Filter())
    gallery.videos.forget_unclaimed_looks()
    second = gallery.videos.begin_live(door, LONG)
    before, after = (gallery.erased_between(job.original, -3, 10) for job in (first, second))
    assert [sighting.embedding for sighting in before] == [None]
    assert [sighting.embedding is not None for sighting in after] == [True] * is_handed_on
