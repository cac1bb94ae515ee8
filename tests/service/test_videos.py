import pytest
from PIL import Image

from tests.support import until
from tests.support.media import QUERY, add_video, finished, search, video
from tests.support.scenes import on_disk


@pytest.fixture(scope="module")
def clip(frames):
    walk = [frame.crop((288, 176, 704, 416)) for frame in frames[:4]]
    return video([Image.new("RGB", walk[0].size), walk[0], walk[0], *walk[1:]])


def test_a_video_becomes_scenes_and_appearances(http, clip, tmp_path):
    job = add_video(http, clip, camera="campus", captured_at="2027-01-04T12:00:00Z")
    assert finished(http, job["id"])["state"] == "done"
    scenes = http.get("/gallery").json()["scenes"][::-1]
    assert [scene["offset"] for scene in scenes] == [1, 3, 4, 5]  # not the empty or the unchanged
    assert (scenes[1]["captured_at"], scenes[1]["video_id"]) == ("2027-01-04T12:00:03Z", job["id"])
    assert scenes[1]["name"] == "clip.mp4 at 0:00:03.0"
    best = search(http, QUERY, group=True)[0]["appearance"]
    assert (best["detections"], best["first_offset"], best["last_offset"]) == (4, 1, 5)
    until(lambda: clip[-3000:] not in on_disk(tmp_path))
    assert add_video(http, clip, camera="campus", captured_at="2027-01-04T12:00:00Z")["existing"]
    assert http.delete(f"/videos/{job['id']}").json() == {"scenes": 4}
    assert http.get("/videos").json() == {"videos": [], "total": 0}


def test_a_job_goes_on_after_a_restart_and_after_a_cancel(serve, frames):
    long = video([frame.crop((0, 130, 768, 420)).resize((512, 192)) for frame in frames] * 3)
    http = serve()
    job = add_video(http, long)
    until(lambda: http.get(f"/videos/{job['id']}").json()["scenes"])
    http = serve()
    cancelled = http.post(f"/videos/{job['id']}/cancel").json()
    assert (cancelled["state"], 0 < cancelled["scenes"] < 24) == ("cancelled", True)
    assert finished(http, add_video(http, long)["id"])["state"] == "done"
    assert [scene["offset"] for scene in http.get("/gallery").json()["scenes"]] == list(range(24))[
        ::-1
    ]


def test_a_bad_video_is_named(http, clip):
    response = http.post("/videos", files={"video": ("cut.mp4", clip[:5000])})
    assert response.status_code == 422
    assert response.json()["detail"].startswith("cut.mp4: not an MP4")
