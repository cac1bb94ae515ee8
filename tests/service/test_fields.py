"""Nothing typed is silently dropped, and an empty answer names its cause."""

import pytest

from service.ingest.videos import VideoJobs
from tests.support.media import FRAMES, QUERY, add, add_video, answer, blank, video


def codes(reply):
    return [notice["code"] for notice in reply["notices"]]


def test_a_repeated_filter_means_either(http):
    for number, camera in enumerate("abc"):
        add(http, FRAMES[0], camera=camera, collection=camera, metadata=f'{{"n": {number}}}')
    for fields in (
        {"camera": [*"ac"]},
        {"collection": [*"ac"]},
        {"metadata": ['{"n":0}', '{"n":2}']},
    ):
        listed = http.get("/gallery", params=fields).json()["scenes"]
        for found in (listed, answer(http, person_id=1, top_k=99, **fields)["matches"]):
            assert {one["camera"] for one in found} == {"a", "c"}
    assert len(answer(http, person_id=1, camera="", metadata="", top_k=2)["matches"]) == 2
    assert http.delete('/gallery?metadata={}&metadata={"n":1}').status_code == 422
    assert http.delete("/gallery?camera=a&camera=c").json() == {"scenes": 2}


def test_what_cannot_be_used_is_refused(http):
    add(http, FRAMES[0], camera="a")
    image, twice = ("image", QUERY), "more than once"
    for method, path, sent, cause in [
        ("POST", "/search", {"data": {"person_id": 1, "top_k": [1, 2]}}, f"top_k is given {twice}"),
        ("POST", "/search?camera=b", {"data": {"person_id": 1}}, "camera belongs in the form"),
        ("POST", "/search", {"data": {"person_id": 1, "box": "0,0,9,9"}}, "a box needs an image"),
        ("POST", "/search", {"data": {"person_id": 1, "metadata": '{"a":1,"a":2}'}}, twice),
        ("POST", "/gallery", {"files": {"images": QUERY}, "data": {"camera": [*"ab"]}}, twice),
        ("POST", "/gallery", {"files": {"images": QUERY}, "data": {"camera": " "}}, "camera"),
        ("POST", "/videos", {"files": [("video", b"a"), ("video", b"b")]}, twice),
        ("POST", "/detect", {"files": [image, image]}, twice),
        ("POST", "/detect", {"files": [image], "data": {"preveiw": True}}, "preveiw"),
        ("GET", "/gallery?limit=1&limit=2", {}, twice),
        ("PATCH", "/gallery/1", {"content": '{"camera": "b", "camera": "c"}'}, twice),
        ("DELETE", "/gallery?since=2020-01-01&since=2030-01-01", {}, twice),
        ("DELETE", "/gallery?camera=a", {"data": {"since": "2030-01-01"}}, "in the URL"),
        ("DELETE", "/gallery/1?camera=b", {}, "camera is no parameter"),
        ("DELETE", "/persons/1?apperance=true", {}, "apperance is no parameter"),
    ]:
        headers = {"Content-Type": "application/json"} if "content" in sent else {}
        response = http.request(method, path, headers=headers, **sent)
        assert (response.status_code, cause in response.text) == (422, True), (path, response.text)
    assert http.get("/persons/1").json()["camera"] == "a"


def test_names_are_trimmed(http):
    (scene,) = add(http, blank(), camera=" door\t", collection="site\u00a0")
    assert (scene["camera"], scene["collection"]) == ("door", "site")
    assert add(http, blank(), camera="door", collection="site")[0]["existing"]
    assert http.get("/gallery", params={"camera": "door "}).json()["total"] == 1


def test_footage_sent_again_with_other_metadata_is_refused(http, frames):
    for path, files in (
        ("/gallery", {"images": blank()}),
        ("/videos", {"video": video(frames[:1])}),
    ):
        sent = [
            http.post(path, files=files, data={"metadata": metadata})
            for metadata in ('{"n": 1}', '{"n": 1}', "", '{"n": true}')
        ]
        assert [response.is_success for response in sent] == [True, True, True, False]
        assert sent[3].status_code == 409
        assert f"PATCH {path}/1" in sent[3].json()["detail"]


def test_an_empty_answer_names_its_cause(http):
    assert codes(answer(http, QUERY)) == ["empty_gallery"]
    add(http, FRAMES[0], camera="Front door", captured_at="2027-01-04T09:00")
    add(http, blank(), camera="Front door", captured_at="2027-01-04T11:00")
    add(http, blank(), camera="yard", collection="depot")
    for fields, expected, words in [
        ({"camera": "front dor"}, ["unknown_camera"], 'Did you mean "Front door"?'),
        ({"collection": "zzz"}, ["unknown_collection"], 'The gallery has "default", "depot".'),
        ({"camera": "yard", "collection": "default"}, ["no_such_footage"], "collection and camera"),
        ({"metadata": '{"n": 1}'}, ["no_such_footage"], "that metadata"),
        ({"since": "2028-01-01"}, ["outside_footage", "no_time"], "to 2027-01-04T11:00:00+00:00"),
        ({"camera": "yard", "until": "2028-01-01"}, ["no_time"], "no time: 1"),
        (
            {"since": "2027-01-04T10:00", "until": "2027-01-04T10:30"},
            ["outside_footage", "no_time"],
            "gap",
        ),
        (
            {"since": "2027-01-05", "until": "2027-01-03"},
            ["outside_footage", "no_time"],
            "before it",
        ),
    ]:
        for reply in (
            answer(http, person_id=1, **fields),
            http.get("/gallery", params=fields).json(),
        ):
            assert codes(reply) == expected
            assert words in reply["notices"][0]["message"]
    assert codes(answer(http, person_id=1)) == []
    assert codes(answer(http, person_id=1, camera="yard")) == ["nobody"]
    assert codes(answer(http, QUERY, min_similarity=0.999)) == ["below_min_similarity"]
    assert codes(answer(http, person_id=1, offset=500)) == ["past_the_end"]
    partly = answer(http, person_id=1, camera=["Front door", "door"])
    assert partly["matches"]
    assert partly["notices"][0]["near"] == ["Front door"]
    assert codes(http.delete("/gallery?camera=yrad").json()) == ["unknown_camera"]


@pytest.mark.parametrize(
    ("camera", "expected"), [("gate", ["still_indexing"]), ("yard", ["nobody"])]
)
def test_footage_that_is_still_being_indexed_is_named(serve, monkeypatch, frames, camera, expected):
    monkeypatch.setattr(VideoJobs, "_work", lambda _: False)
    add(http := serve(), blank(), camera="yard")
    add_video(http, video(frames[:1]), camera="gate")
    assert codes(answer(http, QUERY, camera=camera)) == expected


def test_metadata_from_a_file_that_a_windows_editor_saved(http):
    (scene,) = add(http, blank(), metadata='\ufeff{\r\n  "tür": "süd"\r\n}\r\n')
    assert scene["metadata"] == {"tür": "süd"}
