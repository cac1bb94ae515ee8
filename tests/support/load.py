"""Clients that index, search and delete at random, and remember what was acknowledged."""

import random
import threading
from contextlib import contextmanager, suppress
from itertools import count

import httpx
from PIL import Image

from service import samples
from tests.support.media import QUERY, saved

SCENE = saved(Image.open(samples.SCENES[0]).crop((590, 266, 686, 404)))  # one person


class Load:
    def __init__(self):
        self.kept, self.deleted = {}, set()  # scenes by id; ids
        self.numbers, self.lock = count(), threading.Lock()
        self.acknowledged, self.faults = 0, []

    def _index(self, http):
        content = SCENE + str(next(self.numbers)).encode()
        (scene,) = (
            http.post("/gallery", files={"images": content}).raise_for_status().json()["scenes"]
        )
        with self.lock:
            self.kept[scene["id"]] = scene

    def _delete(self, http):
        with self.lock:
            if len(self.kept) < 3:
                return
            scene = self.kept.pop(random.choice(list(self.kept)))  # in doubt until the answer
        http.delete(f"/gallery/{scene['id']}").raise_for_status()
        with self.lock:
            self.deleted.add(scene["id"])

    def found(self, http):
        response = http.post("/search", files={"image": QUERY}, data={"top_k": 10_000})
        return {match["scene_id"] for match in response.raise_for_status().json()["matches"]}

    def _search(self, http):
        with self.lock:
            kept, deleted = set(self.kept), set(self.deleted)
        found = self.found(http)
        with self.lock:
            if wrong := (found & deleted) | (kept & set(self.kept)) - found:
                self.faults.append(wrong)

    @contextmanager
    def running(self, *clients):
        stop = threading.Event()

        def work(http):
            while not stop.is_set():
                with suppress(httpx.TransportError):
                    try:
                        random.choice([self._index] * 3 + [self._delete, self._search])(http)
                        self.acknowledged += 1
                    except httpx.HTTPStatusError as error:
                        self.faults.append(error.response.text)
                    continue
                stop.wait(0.05)

        threads = [threading.Thread(target=work, args=[http]) for http in clients]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            stop.set()
            for thread in threads:
                thread.join()

    def check(self, http):
        """Nothing acknowledged is lost or back, and every scene is whole. Returns their number."""
        scenes = {}
        while page := http.get(f"/gallery?limit=1000&offset={len(scenes)}").json()["scenes"]:
            scenes |= {scene["id"]: scene for scene in page}
        assert self.faults == []
        assert not self.deleted & set(scenes)
        assert all(scenes[key]["persons"] == scene["persons"] for key, scene in self.kept.items())
        assert self.found(http) == set(scenes)
        for key in sorted(scenes)[-50:]:
            assert http.get(f"/gallery/{key}/image").status_code == 200
        return len(scenes)
