import json
import os
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.support import until
from tests.support.load import Load
from tests.support.media import FRAMES, add
from tests.support.servers import hamw_server

KILLS = 200 if os.environ.get("TESTS_THOROUGH") else 4


def test_kills_under_load_lose_nothing_and_bring_nothing_back(tmp_path):
    load, server = Load(), hamw_server(tmp_path)
    for kill in range(KILLS + 1):
        with server:
            scenes = load.check(server.http)
            assert len(list((tmp_path / "data/images").glob("*/*"))) == scenes
            if kill < KILLS:
                with load.running(*[server.http] * 4):
                    until(lambda goal=load.acknowledged + 4: load.acknowledged >= goal)
                    time.sleep(random.uniform(0, 0.4))
                    server.stop()
    print(
        f"{KILLS} kills, {load.acknowledged} acknowledged requests, {len(load.deleted)} deletions"
    )
    assert load.kept


def test_a_shutdown_finishes_what_it_accepted(tmp_path):
    with hamw_server(tmp_path) as server, ThreadPoolExecutor() as pool:
        upload = pool.submit(add, server.http, *FRAMES)
        until(lambda: server.http.get("/gallery").json()["total"])
        assert server.stop(signal.SIGTERM) == 0
        assert len(upload.result()) == len(FRAMES)
    entries = list(map(json.loads, server.log.read_text().splitlines()))
    assert any(entry.get("route") == "/gallery" and entry["request_id"] for entry in entries)
