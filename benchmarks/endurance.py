"""A server's memory while it indexes many scenes, or a long video."""

import time
from pathlib import Path

import typer

from benchmarks.common import resident_mb, scratch_server
from service.bench.timing import measure

app = typer.Typer(help=__doc__)


@app.command()
def scenes(folder: Path, count: int = 2000) -> None:
    files = [path.read_bytes() for path in sorted(folder.glob("*.jpg"))]
    with scratch_server() as (client, pid):

        def post(number: int) -> None:
            content = files[number % len(files)] + str(number).encode()  # a new scene each time
            client.http.post("/gallery", files={"images": content}).raise_for_status()
            if (number + 1) % (count // 10) == 0:
                print(f"{number + 1} scenes: {resident_mb(pid)} MB", flush=True)

        print(measure(post, 3, 0, count), f"peak {resident_mb(pid, peak=True)} MB")


@app.command()
def video(path: Path, rate: float = 2) -> None:
    with scratch_server() as (client, pid):
        start = time.perf_counter()
        job = client.call("POST", "/videos", [("video", path)], rate=rate).json()
        while job["state"] in ("queued", "running"):
            time.sleep(0.5)
            job = client.call("GET", f"/videos/{job['id']}").json()
        took = f"{job['duration']:.0f} s of video in {time.perf_counter() - start:.0f} s"
        print(f"{job['state']}: {took}, {job['scenes']} scenes, peak {resident_mb(pid, True)} MB")


if __name__ == "__main__":
    app()
