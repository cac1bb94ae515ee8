"""Timing a call, alone or from many threads."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

FEWEST_CALLS = 3


def measure(
    call: Callable[[int], object], clients: int, seconds: float, least: int = 0
) -> dict[str, float]:
    """`call` gets a number that rises with every call. There are at least `least` calls."""
    numbers, start = itertools.count(), time.perf_counter()

    def client(_: int) -> list[float]:
        times = []
        for number in numbers:
            begun = time.perf_counter()
            if begun - start >= seconds and number >= max(least, FEWEST_CALLS, clients):
                break
            call(number)
            times.append(time.perf_counter() - begun)
        return times

    with ThreadPoolExecutor(clients) as pool:
        times = np.concatenate(list(pool.map(client, range(clients)))) * 1000
    return {
        "clients": clients,
        "calls": len(times),
        "a second": round(len(times) / (time.perf_counter() - start), 2),
        **{f"p{p} ms": round(float(np.percentile(times, p)), 1) for p in (50, 95, 99)},
    }
