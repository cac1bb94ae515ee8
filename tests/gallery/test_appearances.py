from gallery.records import Filter
from tests.support.scenes import scene, vectors

ANNA, BEN = PAIR = vectors(0, 2)


def box(x):
    return x, 0.0, x + 40, 100.0


def passes(gallery, number, seconds, places, looks=PAIR, camera="door"):
    new = scene(
        number, seconds=seconds, embeddings=looks, boxes=list(map(box, places)), camera=camera
    )
    return [person.appearance_id for person in gallery.add([new])[0].persons]


def test_people_keep_their_appearance_as_they_cross_and_in_any_order(gallery):
    first = passes(gallery, 0, 10, [0, 100])
    assert passes(gallery, 1, 11, [100, 0]) == first
    assert passes(gallery, 2, 9.5, [-30, 130]) == first
    assert len(set(first)) == 2


def test_time_distance_looks_and_cameras_part_appearances(gallery):
    found = [
        passes(gallery, 0, 0, [0], PAIR[:1]),
        passes(gallery, 1, 0.5, [600], PAIR[:1]),
        passes(gallery, 2, 1, [0], PAIR[1:]),
        passes(gallery, 3, 1, [0], PAIR[:1], "hall"),
        passes(gallery, 4, 60, [0], PAIR[:1]),
    ]
    assert len({appearance for (appearance,) in found}) == 5


def test_a_grouped_search_gives_a_full_page_behind_a_long_appearance(gallery):
    gallery.add([scene(n, seconds=n, embeddings=PAIR[:1], camera="door") for n in range(60)])
    (ben,) = passes(gallery, 60, 0, [0], PAIR[1:], "hall")
    anna, other = gallery.search(ANNA, 2, Filter(), grouped=True).matches
    assert (anna.appearance.detections, other.appearance_id) == (60, ben)
    assert (anna.appearance.last_at - anna.appearance.first_at).seconds == 59
    assert gallery.search(ANNA, 2, Filter(), True, [anna.person_id + 5]).matches == [other]
    assert gallery.erase_appearance(anna.person_id, lambda image, _: image) == 60
