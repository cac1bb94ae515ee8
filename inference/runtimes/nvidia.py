"""What NVIDIA's driver says, asked directly so that no CUDA library is needed."""

import ctypes
import sys

from inference.runtimes.base import RuntimeUnavailable

LIBRARY = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"


class NoDriver(RuntimeUnavailable):
    pass


def _ask(function: str) -> int:
    try:
        driver = ctypes.CDLL(LIBRARY)
    except OSError as error:
        hint = "in a container, it comes with the GPU reservation and the NVIDIA Container Toolkit"
        raise NoDriver(f"there is no NVIDIA driver ({LIBRARY}); {hint}") from error
    answer, text = ctypes.c_int(), ctypes.c_char_p()
    if status := driver.cuInit(0) or getattr(driver, function)(ctypes.byref(answer)):
        driver.cuGetErrorString(status, ctypes.byref(text))
        raise RuntimeUnavailable(
            f"the NVIDIA driver says: {(text.value or b'').decode()} ({status})"
        )
    return answer.value


def gpu_count() -> int:
    """At least 1: the driver does not start without a GPU."""
    return _ask("cuDeviceGetCount")


def cuda_version() -> tuple[int, int]:
    """The newest CUDA that the driver can run."""
    version = _ask("cuDriverGetVersion")
    return version // 1000, version % 1000 // 10
