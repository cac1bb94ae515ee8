"""Which status each failure gets. Every error's `detail` is one sentence that names the cause."""

import logging

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from gallery.records import DiskFull, GalleryError, NotFound, Unavailable
from inference.images import BadImage, ImageTooLarge
from inference.runtimes.base import DeviceFull
from inference.video import BadVideo
from service.queries import UnclearQuery

STATUSES: dict[type[Exception], int] = {
    NotFound: 404,
    ImageTooLarge: 413,
    BadImage: 422,
    BadVideo: 422,
    DeviceFull: 503,
    GalleryError: 503,
    Unavailable: 503,
    DiskFull: 507,
}

log = logging.getLogger("hamw")


def status_of(error: BaseException) -> int:
    return next(status for kind, status in STATUSES.items() if isinstance(error, kind))


async def _answer(_: Request, error: Exception) -> JSONResponse:
    status = status_of(error)
    if status >= 500:
        log.warning("%s (%r)", error, error.__cause__)
    boxes = {"boxes": error.boxes} if isinstance(error, UnclearQuery) else {}
    headers = {"Retry-After": "2"} if status == 503 else None
    return JSONResponse({"detail": str(error), **boxes}, status, headers)


async def _answer_invalid(_: Request, error: Exception) -> JSONResponse:
    assert isinstance(error, RequestValidationError)
    problems = (
        "".join(f"{name}: " for name in problem["loc"][1:2])
        + problem["msg"].removeprefix("Value error, ")
        for problem in error.errors()[:10]
    )
    return JSONResponse({"detail": "; ".join(problems).encode(errors="replace").decode()}, 422)


def handle_errors(app: FastAPI) -> None:
    for kind in STATUSES:
        app.add_exception_handler(kind, _answer)
    app.add_exception_handler(RequestValidationError, _answer_invalid)
