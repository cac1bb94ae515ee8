"""Live cameras, against a real RTSP server."""

import threading
import time
from contextlib import ExitStack
from datetime import datetime

import pytest

from inference.media import streams
from inference.media.streams import LiveStream, StreamFault
from service.cameras.config import load_cameras
from tests.support import until
from tests.support.cameras import PASSWORD, Publisher, cameras_file, rtsp_server
from tests.support.media import QUERY, recording, search
from tests.support.servers import hamw_server
from tests.support.street import BLUE, RATE, street


def filmed(images):
    return recording(images, "mp4", rate=RATE, g="10", bf="0", sc_threshold="0")


@pytest.fixture(scope="module")
def walk():
    return filmed(street((BLUE, 20 + 6 * n, 100)) for n in range(6 * RATE))


@pytest.fixture
def rtsp(tmp_path):
    with rtsp_server(tmp_path) as server:
        yield server


@pytest.fixture
def door(rtsp):
    with Publisher(f"{rtsp.url}/door", filmed([street()] * RATE)) as publisher:
        yield publisher


def camera(http, state, number=0, connections=0):
    def reached():
        status = http.get("/cameras").json()["cameras"][number]
        return status["state"] == state and status["connections"] >= connections and status

    return until(reached)


def test_a_camera_is_indexed_and_outlives_its_servers_restart(
    serve, rtsp, door, walk, tmp_path, caplog
):
    wrong = door.url.replace(PASSWORD, PASSWORD + "-wrong")
    http = serve(cameras=cameras_file(tmp_path, door=door.url, locked=wrong))
    camera(http, "live")
    door.play(walk)
    (match,) = until(lambda: search(http, QUERY, group=True, camera="door"))
    seen_at = datetime.fromisoformat(match["appearance"]["first_at"]).timestamp()
    assert -0.5 < seen_at - door.played_at < 6.5
    assert http.get(f"/appearances/{match['appearance_id']}/clip").status_code == 200
    assert http.get("/videos").json()["total"] == 0  # no job that would never end

    rtsp.stop()
    assert camera(http, "reconnecting")["detail"]
    rtsp.start()
    status = camera(http, "live", connections=2)
    assert status["gaps"][-1]["start"] < status["gaps"][-1]["end"]
    assert http.get(f"/videos/{match['video_id']}").json()["state"] == "done"
    until(lambda: "401" in camera(http, "reconnecting", 1)["detail"])
    metrics = http.get("/metrics").text
    assert 'hamw_camera_live{camera="locked"} 0.0' in metrics
    assert 'hamw_camera_gap_seconds_total{camera="door"} 0.0' not in metrics

    assert http.delete("/gallery?camera=door").json()["scenes"]
    camera(http, "live", connections=status["connections"] + 1)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").glob("*.*"))
    assert PASSWORD not in metrics + http.get("/cameras").text + caplog.text + stored.decode(
        "latin-1"
    )


def test_an_erased_person_stays_out_of_the_next_connection(serve, rtsp, tmp_path):
    swaying = filmed(street((BLUE, 200 + n // 5 % 2 * 3, 100)) for n in range(2 * RATE))
    with Publisher(f"{rtsp.url}/door", swaying) as door:
        http = serve(cameras=cameras_file(tmp_path, door=door.url))
        match = until(lambda: search(http, QUERY))[0]
        assert http.delete(f"/persons/{match['person_id']}?appearance=true").status_code == 200
        http.delete("/gallery?camera=door")
        video = camera(http, "live", connections=2)["video_id"]
        until(lambda: (http.get(f"/videos/{video}").json()["position"] or 0) > 4)
        assert search(http, QUERY) == []


def test_a_slow_reader_drops_frames_and_keeps_true_times(door, monkeypatch):
    monkeypatch.setattr(streams, "MOST_LAG", 1.2)
    monkeypatch.setattr(streams, "BEHIND", 0.3)

    def connected():
        try:
            return LiveStream(door.url, threading.Event())
        except StreamFault:
            return None

    with until(connected) as stream:
        began, naps = stream.begin().timestamp(), [2, 1]
        for frame in stream.frames(2):
            assert len(stream.waiting) < 3 * RATE
            if frame.is_sample and naps:
                time.sleep(naps.pop())
            elif frame.is_sample and stream.unread:
                break
        assert time.time() - began - frame.offset == pytest.approx(0.5, abs=1)
    assert (frame.follows_gap, stream.dropped_frames > 0, stream.dropped_samples > 0) == (True,) * 3


def test_one_replica_reads_a_camera_and_another_takes_over(cluster, door, walk, serve, tmp_path):
    settings = cluster.new_gallery() | {"cameras": cameras_file(tmp_path, door=door.url)}
    with ExitStack() as stack:
        first = stack.enter_context(hamw_server(tmp_path / "first", threads=1, **settings))
        before = camera(first.http, "live")
        http = serve(**settings)
        camera(http, "live")
        assert "camera=" not in http.get("/metrics").text
        first.stop()
        assert camera(http, "live", connections=before["connections"] + 1)["gap_seconds"] > 0
        door.play(walk)
        assert until(lambda: search(http, QUERY))[0]["video_id"] > before["video_id"]


@pytest.mark.parametrize(
    "text",
    [
        f'[cameras.door]\nurl = "file:///{PASSWORD}"',
        f'[cameras.door]\nurl = "rtsp://a:{PASSWORD}@[host"',
        f'[cameras.door]\nuri = "rtsp://a:{PASSWORD}@host"',
        f"[cameras.door]\nurl = rtsp://a:{PASSWORD}@host",
        f'[cameras]\ndoor = "rtsp://a:{PASSWORD}@host"',
        f'[cameras."rtsp://a:{PASSWORD}@host"]',
    ],
)
def test_a_bad_file_is_refused_without_its_passwords(tmp_path, text):
    (path := tmp_path / "cameras.toml").write_text(text)
    with pytest.raises(ValueError, match="HAMW_CAMERAS") as refusal:
        load_cameras(path)
    assert PASSWORD not in str(refusal.value)
    assert refusal.value.__context__ is None


def test_a_file_from_a_windows_editor_reads_as_a_clean_one(tmp_path):
    text = '[cameras."Tür"]\nurl = "rtsp://host/stream"\n'
    (tmp_path / "clean.toml").write_text(text, "utf-8")
    (tmp_path / "windows.toml").write_text(text, "utf-8-sig", newline="\r\n")
    cameras = load_cameras(tmp_path / "windows.toml")
    assert [*cameras] == ["Tür"]
    assert cameras == load_cameras(tmp_path / "clean.toml")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_password_is_never_misread(tmp_path, encoding):
    text = '[cameras.door]\nurl = "rtsp://viewer:pässword@host/stream"\n'
    (path := tmp_path / "cameras.toml").write_text(text, encoding)
    with pytest.raises(ValueError, match="not saved as UTF-8"):
        load_cameras(path)
