"""What the pipeline asks of a runtime."""

from dataclasses import dataclass
from typing import Any, Protocol

from inference.bundle import Precision


class RuntimeUnavailable(ValueError):
    """A runtime or device that does not work on this host. The message says why."""


class DeviceFull(Exception):
    """The device has no memory for this call. A smaller one may fit."""

    def __init__(self) -> None:
        super().__init__("the GPU's memory is full; try again")


@dataclass(frozen=True)
class Capacity:
    """How much one call should carry. More work is split over several calls, never dropped."""

    scenes: int
    rois: int  # over all the scenes of a call
    crops: int
    grid: int  # scenes are padded to a multiple of this, which bounds the number of shapes


MOST_CPU_CROPS = 8
GPU_CAPACITY = Capacity(scenes=8, rois=512, crops=128, grid=32)


def round_up(count: int) -> int:
    """To the next of 1, 2, 3, 4, 6, 8, 12, ..., so that under a third of a bucket is empty."""
    step = 1 << max(0, (count - 1).bit_length() - 2)
    return count + -count % step


def buckets(most: int) -> list[int]:
    """The largest first, so that the others fit into the memory that it took."""
    return sorted({round_up(count) for count in range(1, most + 1)}, reverse=True)


@dataclass(frozen=True)
class RuntimeInfo:
    name: str
    device: str
    precision: Precision
    threads: int = 1

    @property
    def capacity(self) -> Capacity:
        if self.device != "cpu":
            return GPU_CAPACITY
        # Small calls stay in the cache.
        return Capacity(scenes=1, rois=32, crops=min(self.threads, MOST_CPU_CROPS), grid=16)


class Runtime(Protocol):
    @property
    def info(self) -> RuntimeInfo: ...

    def run(self, graph: str, *inputs: Any) -> list[Any]:
        """Run one of `bundle.GRAPHS`, for one thread at a time.

        Inputs and outputs are NumPy arrays, except `maps`, which only this runtime reads. Outputs
        stay valid through later calls.
        """
