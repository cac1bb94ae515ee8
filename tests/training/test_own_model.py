"""From one's own data to a served model, by the commands of docs/training.md."""

import json

from inference.media.images import boxes_of
from tests.support.commands import hamw
from tests.support.media import BLUE_JACKET, FRAMES, QUERY, add, holds, search
from tests.support.servers import hamw_server


def test_train_export_reindex_and_serve(site, serve, monkeypatch):
    (scene,) = add(serve(), FRAMES[0])
    serve.stop()
    monkeypatch.undo()  # from here on, commands load the model that they are given
    small = "batches={scenes=1, mosaic=128, identities=2, crops_each=2, holdout=0.0, workers=1}"
    data = 'data=[{format="coco", path="labels.json"}]'
    options = ["--set", small, "--set", data, "--set", "schedule.steps=2"]
    hamw("train", "finetune", "--data", site, "--out", site / "run", *options)
    for sample in sorted((site / "run/samples").glob("*[1-9].jpg")):
        sample.unlink()  # fewer to quantise by
    hamw("export", site / "run", "--out", site / "bundle")

    own = ["--data-dir", site / "data", "--model", site / "bundle"]
    assert "embedded 1 scenes" in hamw("reindex", *own)
    with hamw_server(site, model=site / "bundle") as server:
        manifest = json.loads((site / "bundle/manifest.json").read_text())
        health = server.http.get("/health").json()
        assert (health["model"], health["precision"]) == (manifest["fingerprint"], "int8")
        best = search(server.http, QUERY)[0]
        assert best["scene_id"] == scene["id"]
        assert holds(best["box"], BLUE_JACKET[0])


def test_calibrate_writes_a_bundle_of_the_same_model(tmp_path, engine, frames, bundle):
    for number, frame in enumerate(frames[:2]):
        for place, box in enumerate(boxes_of(engine.bulk.detect(frame).boxes)):
            (folder := tmp_path / f"crops/{number}-{place}").mkdir(parents=True)
            frame.crop(box).save(folder / "crop.png")
    hamw("calibrate", "folders", tmp_path / "crops", "--out", tmp_path / "bundle", "--rate", 0.01)
    manifest = type(bundle).open(tmp_path / "bundle").manifest
    assert manifest.fingerprint == bundle.manifest.fingerprint
    assert manifest.calibration.false_match_rate == 0.01
