"""The HTTP interface, and what its routes are given."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import Depends, Request

from service.core import Core


async def _core(request: Request) -> Core:
    core: Core = request.app.state.core
    return core


async def _recorder(request: Request) -> Callable[..., None]:
    client = request.client and request.client.host
    return partial(request.app.state.core.audit.record, role=request.state.role, client=client)


Service = Annotated[Core, Depends(_core)]
Recorder = Annotated[Callable[..., None], Depends(_recorder)]
JPEG: dict[int | str, dict[str, object]] = {200: {"content": {"image/jpeg": {}}}}
