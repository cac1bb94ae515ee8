"""A server meets a gallery that another model made.

`format1.tar.xz` holds a gallery, its backup and its server's replies, as version 0.1.0 wrote them
from the sample frames. It must open in every release, so never make it again. In its first scene
person 1 was erased: the paint covers nearly all of person 2, a part of 3, and nothing of 4.
"""

import json
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest

from service.ingest import reembedding
from tests.support import ROOT, until
from tests.support.commands import hamw
from tests.support.media import BLUE_JACKET, FRAMES, QUERY, add, finished, holds, reembedded, search
from tests.support.scenes import renamed_bundle
from tests.support.servers import hamw_server


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).with_name("format1.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path)
    return json.loads((tmp_path / "replies.json").read_text())


@pytest.fixture
def new_model(tmp_path):
    return renamed_bundle(tmp_path / "bundle", "new")


def holds_all(new, old):
    """Replies may have gained fields."""
    if isinstance(old, dict):
        return all(holds_all(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds_all, new, old))
    return new == old


def people(old):
    return [person["id"] for scene in old["scenes"] for person in scene["persons"]]


def test_a_gallery_of_format_1_opens_whole_with_its_own_model(serve, old, tmp_path):
    same = renamed_bundle(tmp_path / "same", old["model"])
    http = serve(data_dir=tmp_path / "gallery", model=same)
    assert http.get("/health").json()["reembedding"]["pending"] == 0
    assert finished(http, 2)["state"] == "done"  # it was still in the queue
    assert holds_all(http.get("/gallery").json()["scenes"][1:], old["scenes"])
    assert holds_all(http.get("/videos").json()["videos"][1:], old["videos"])
    assert set(people(old)) < {m["person_id"] for m in search(http, person_id=2, top_k=99)}


def test_a_bundle_of_format_1_serves_the_gallery_that_it_made(old, tmp_path):
    released = ["git", "-C", ROOT, "archive", "-o", tmp_path / "b.tar", "1ab5be4:model/shipped"]
    if subprocess.run(released, capture_output=True).returncode:
        pytest.skip("this copy has no history")
    shutil.unpack_archive(tmp_path / "b.tar", tmp_path / "bundle")
    (tmp_path / "backup").rename(tmp_path / "data")
    with hamw_server(tmp_path, model=tmp_path / "bundle") as server:
        assert server.http.get("/health").json()["model"] == old["model"]
        (scene,) = add(server.http, FRAMES[-1], camera="new")
        (best,) = search(server.http, QUERY, camera="new", top_k=1)
        assert best["scene_id"] == scene["id"]
        assert holds(best["box"], BLUE_JACKET[-1])


@pytest.mark.parametrize("folder", ["gallery", "restored"])
def test_it_is_embedded_again_in_the_background(serve, old, new_model, tmp_path, folder):
    hamw("restore", tmp_path / "backup", "--data-dir", tmp_path / "restored")
    http = serve(data_dir=tmp_path / folder, model=new_model)
    progress = reembedded(http)
    assert progress == {"done": len(people(old)), "pending": 0, "painted_over": 1, "unreadable": 0}
    assert holds_all(http.get("/gallery").json()["scenes"][-len(old["scenes"]) :], old["scenes"])
    reply = http.post("/search", files={"image": QUERY}, data={"top_k": 99}).json()
    painted = {match["person_id"]: match["painted"] for match in reply["matches"]}
    assert (reply["pending"], reply["painted_over"]) == (0, 1)
    assert {1, 2}.isdisjoint(painted)
    assert set(people(old)) - {2} <= set(painted)
    assert {person for person, share in painted.items() if share} == {3}
    assert painted[3] == pytest.approx(0.2, abs=0.05)
    crop = http.get(f"/persons/{people(old)[0]}/crop").content
    assert search(http, crop)[0]["person_id"] == people(old)[0]
    refused = http.post("/search", data={"person_id": 2})
    assert (refused.status_code, "painted over" in refused.json()["detail"]) == (422, True)


def test_nobody_leaves_the_pending_before_they_are_counted_as_painted_over(
    serve, old, new_model, tmp_path, monkeypatch
):
    count = reembedding.Reembedding._count
    monkeypatch.setattr(  # as in a large gallery, where counting is rare
        reembedding.Reembedding, "_count", lambda self: self.progress.done or count(self)
    )
    assert reembedded(serve(data_dir=tmp_path / "backup", model=new_model))["painted_over"] == 1


def test_meanwhile_the_newest_are_searchable_and_the_rest_are_counted(
    serve, old, new_model, tmp_path, monkeypatch
):
    redo, go_on = reembedding.Reembedding._redo, threading.Event()
    newest, *_ = old["scenes"]
    monkeypatch.setattr(
        reembedding.Reembedding,
        "_redo",
        lambda self, scene: (scene.id == newest["id"] or go_on.wait(60)) and redo(self, scene),
    )
    http = serve(data_dir=tmp_path / "backup", model=new_model)
    waiting = len(people(old)) - len(newest["persons"])
    until(lambda: http.get("/health").json()["reembedding"]["pending"] == waiting)
    reply = http.post("/search", data={"person_id": 4, "top_k": 99}).json()  # not its turn yet
    assert (reply["pending"], reply["searched"]) == (waiting, len(newest["persons"]))
    assert {match["scene_id"] for match in reply["matches"]} == {newest["id"]}
    assert f"{waiting} people are not yet" in hamw(
        "search", "--person-id=4", "--url", http.base_url
    )
    assert http.delete("/persons/4").is_success
    go_on.set()
    reembedded(http)
    assert {1, 2, 4}.isdisjoint(match["person_id"] for match in search(http, QUERY, top_k=99))


def test_a_lost_picture_is_named_and_holds_up_no_other(serve, new_model, tmp_path):
    http = serve()
    (lost,) = add(http, QUERY)
    (picture,) = (tmp_path / "data/images").glob("*/*")
    (kept,) = add(http, QUERY + b"other")
    picture.unlink()
    http = serve(model=new_model)
    until(lambda: http.get("/health").json()["reembedding"]["unreadable"] == 1)
    assert [match["scene_id"] for match in search(http, QUERY)] == [kept["id"]]
    serve.stop()
    with pytest.raises(ValueError, match="1 people wait"):
        hamw("reindex", "--data-dir", tmp_path / "data", "--model", new_model)
    http = serve(model=new_model)
    assert http.delete(f"/persons/{lost['persons'][0]['id']}").json() == {"persons": 1}
    reembedded(http)


def test_reindex_does_the_same_in_the_foreground(serve, old, new_model, tmp_path):
    report = hamw("reindex", "--data-dir", tmp_path / "backup", "--model", new_model)
    assert f"embedded {len(old['scenes'])} scenes" in report
    assert "1 people are left out" in report
    progress = serve(data_dir=tmp_path / "backup", model=new_model).get("/health").json()
    assert progress["reembedding"]["pending"] == progress["reembedding"]["done"] == 0
