"""The commands of docs/walkthrough.md, as they stand there, typed into a shell."""

import csv
import json
import os
import re
import shutil
import subprocess

from service import samples
from tests.support import ROOT
from tests.support.media import BLUE_JACKET, holds, video
from tests.support.servers import HOST, PATH, Server, free_port

TEXT = (ROOT / "docs/walkthrough.md").read_text()


def test_the_walkthrough(tmp_path, frames):
    door, yard, photo = (tmp_path / n for n in re.search(r"```text\n([^`]*)", TEXT)[1].split())
    for path, some in ((door, frames[1:4]), (yard, frames[4:7])):
        path.parent.mkdir(parents=True)
        path.write_bytes(video(some))
    shutil.copy(samples.SCENES[0], photo)
    port, serve, *steps = free_port(), *re.findall(r"```sh\n([^`]*)", TEXT)
    typed = {"127.0.0.1:8000": f"{HOST}:{port}"}
    settings = {"PORT": str(port), "URL": f"http://{HOST}:{port}", "DATA_DIR": str(tmp_path / "d")}
    env = os.environ | {f"HAMW_{name}": value for name, value in settings.items()}
    options = {"cwd": tmp_path, "env": env | {"PATH": PATH, "NO_PROXY": HOST, "COLUMNS": "200"}}

    def run(step):
        step = re.sub("|".join(map(re.escape, typed)), lambda word: str(typed[word[0]]), step)
        step = step.replace("curl", "curl --fail-with-body")
        done = subprocess.run(["sh", "-ec", step], capture_output=True, text=True, **options)
        assert done.returncode == 0, (step, done.stdout, done.stderr)
        return done.stdout

    index, videos, correct, people, search, keep, confirm, export, erase = steps
    with Server(["sh", "-c", f"exec env {serve}"], port, tmp_path / "log", **options):
        assert "videos: 2" in run(index)
        jobs = json.loads(run(videos))["videos"]
        (typed["VIDEO"],) = (job["id"] for job in jobs if job["camera"] == "yard")
        run(correct)
        for number, box in re.findall(r"(\d+)\W+(\d+(?:,\d+){3})", run(people)):
            if holds([*map(int, box.split(","))], BLUE_JACKET[0]):
                typed |= {"NUMBER": number, "BOX": box}
        found = re.findall(r"(?:yes|no)\W+(\d+)", run(search))
        typed["CASE"] = json.loads(run(keep))["id"]
        for typed["PERSON"] in found[:2]:
            run(confirm)
        assert "report.html: OK" in run(export)
        assert re.search(r'"scenes": ?[1-9]', run(erase))

    rows = csv.DictReader((tmp_path / "case/matches.csv").read_text("utf-8-sig").splitlines())
    stops = sorted((row["camera"], row["verdict"], row["captured_at"][11:16]) for row in rows)
    assert stops == [("door", "confirmed", "09:30"), ("yard", "confirmed", "09:35")]
    assert len([*(tmp_path / "case/clips").iterdir()]) == 2
    assert (tmp_path / "matches.jpg").exists()
