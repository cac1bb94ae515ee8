"""One contract for the embedded and the shared gallery."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from gallery.index.base import Selection
from gallery.records import Filter, GalleryError, NotFound
from gallery.reindex import reindex, stale_scenes
from service.settings import Settings
from service.stores import open_storage
from tests.support.scenes import DIMENSIONS, at, opened, pixels, scene, stored_files, vectors

HOSTILE = '"] or id > 0 or ["\'; DROP TABLE scenes; --%_'


def names(gallery, where):
    """The scenes within a filter. Listing and searching must agree on them."""
    listed = {found.name for found in gallery.page(where, 100)[0]}
    assert listed == {m.scene_name for m in gallery.search(vectors(0, 1)[0], 100, where).matches}
    return sorted(int(name[6:-4]) for name in listed)


def test_a_gallery_is_whole_after_a_restart(stores):
    with opened(**stores) as gallery:
        added = gallery.add([scene(1, camera="door", seconds=5, metadata={"n": 1}), scene(2, 0)])
    with opened(**stores) as gallery:
        assert gallery.page(Filter(), 10) == (added[::-1], 2)
        assert gallery.image(added[0].id) == pixels(1)
        best = gallery.search(vectors(1, 2)[1], 5, Filter()).matches[0]
        assert (best.person_id, best.captured_at) == (added[0].persons[1].id, at(5))
        assert best.similarity == pytest.approx(1, abs=1e-3)


def test_the_same_scene_is_stored_once(gallery):
    with ThreadPoolExecutor(4) as pool:
        assert len({added.id for (added,) in pool.map(gallery.add, [[scene(1)]] * 4)}) == 1
    gallery.add([scene(1, camera="other"), scene(1, seconds=1), scene(1, collection="other")])
    assert gallery.page(Filter(), 10)[1] == len(stored_files(gallery)) == 4
    assert gallery.search(vectors(1, 1)[0], 100, Filter()).searched == 8


def test_filters(gallery):
    gallery.add(
        [
            scene(1, camera="a", seconds=10, metadata={"floor": 1, "wing": "east"}),
            scene(2, camera="a", seconds=20, metadata={"floor": 2, "wing": "east"}),
            scene(3, camera="b", collection="x"),
            scene(4, camera=HOSTILE, collection=HOSTILE, metadata={HOSTILE: HOSTILE}),
        ]
    )
    assert names(gallery, Filter(camera="a")) == [1, 2]
    assert names(gallery, Filter(collection="x", camera="a")) == []
    assert names(gallery, Filter(since=at(20))) == [2]
    assert names(gallery, Filter(until=at(10))) == [1]
    assert names(gallery, Filter(metadata={"wing": "east", "floor": 2})) == [2]
    assert names(gallery, Filter(HOSTILE, HOSTILE, {HOSTILE: HOSTILE})) == [4]


def test_each_erasure_takes_its_scenes_and_their_files(gallery):
    added = gallery.add([scene(n, camera="ab"[n % 2], seconds=n * 10) for n in range(6)])
    gallery.add([scene(6, collection="x")])
    gallery.erase_scene(added[0].id)
    assert gallery.erase(Filter(camera="b", since=at(30))) == 2
    assert gallery.erase(Filter(collection="x")) == 1
    assert names(gallery, Filter()) == [1, 2, 4]
    assert len(stored_files(gallery)) == 3
    with pytest.raises(NotFound):
        gallery.image(added[0].id)
    moment = datetime.now(UTC)
    (newest,) = gallery.add([scene(0, camera="a", seconds=0)])
    assert newest.id > added[-1].id + 1  # an id is never used again
    assert gallery.expire(moment) == 3
    assert [(source.camera, source.scenes) for source in gallery.sources()] == [("a", 1)]


def test_people_erased_at_once_are_all_painted_out(gallery):
    (added,) = gallery.add([scene(1, 5)])

    def erase(person):
        gallery.erase_person(person.id, lambda image, box: image + b"|%d" % box[0])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(erase, added.persons[:4]))
    assert sorted(gallery.image(added.id).split(b"|")[1:]) == [b"0", b"100", b"200", b"300"]
    assert gallery.scene(added.id).persons == added.persons[4:]
    assert gallery.search(vectors(1, 1)[0], 9, Filter()).searched == len(stored_files(gallery)) == 1


def test_another_model_is_refused_until_a_resumable_reindex_is_done(stores):
    with opened(**stores) as gallery:
        added = gallery.add([scene(1), scene(2), scene(3, 0)])

    def describe(image, boxes):
        return vectors(100 + (image == pixels(2)), len(boxes))

    with open_storage(Settings(**stores), DIMENSIONS) as (storage, feed):
        next(reindex(storage, feed, "new", describe))
        assert len(stale_scenes(storage, "new")) == 2
    for model in ("model", "new"):
        with pytest.raises(GalleryError, match="hamw reindex"), opened(model, **stores):
            pass
    with open_storage(Settings(**stores), DIMENSIONS) as (storage, feed):
        assert len(list(reindex(storage, feed, "new", describe))) == 2
    with opened("new", **stores) as gallery:
        query = vectors(101, 1)[0]
        assert gallery.search(query, 1, Filter()).matches[0].similarity > 0.99
        assert gallery.feed.index.search(query, 1, Selection()).ids == [added[1].persons[0].id]
