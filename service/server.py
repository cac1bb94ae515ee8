"""The app on a socket."""

import logging
import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from service.api.access import load_keys
from service.api.app import create_app
from service.components import start
from service.settings import Settings

log = logging.getLogger("hamw")


@contextmanager
def _prepared(settings: Settings) -> Iterator[tuple[uvicorn.Server, socket.socket, str]]:
    six = ":" in settings.host
    keys = load_keys(settings)  # first, so that a generated key can be read during a long start
    with start(settings) as components:
        config = uvicorn.Config(
            app := create_app(components, keys),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=settings.needs_key,  # or else a client could pass for another
            lifespan="off",
            ws="none",
            timeout_keep_alive=75,
            ssl_certfile=settings.tls_certificate,
            ssl_keyfile=settings.tls_key,
        )
        try:
            config.load()
            family = socket.AF_INET6 if six else socket.AF_INET
            listener = socket.create_server((settings.host, settings.port), family=family)
        except OSError as error:
            raise ValueError(f"cannot serve on {settings.host}:{settings.port}: {error}") from error
        with listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            host = f"[{settings.host}]" if six else settings.host
            url = f"http{'s' * config.is_ssl}://{host}:{listener.getsockname()[1]}"
            runtime = components.engine.runtimes[0]
            log.info("serving on %s with %s on %s", url, runtime.name, runtime.device)
            server = uvicorn.Server(config)
            app.state.is_closing = lambda: server.should_exit
            yield server, listener, url


def serve(settings: Settings) -> None:
    """Until SIGINT or SIGTERM. Requests that were accepted are then finished."""
    # As a container's first process, it would ignore SIGTERM while engines are being built.
    # Nothing has been accepted yet, and the gallery is made to survive a kill.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    sys.setswitchinterval(0.001)  # a search asks for the interpreter dozens of times
    with _prepared(settings) as (server, listener, _):
        for stop in (signal.SIGINT, signal.SIGTERM):
            # Uvicorn raises the signal again once it has stopped, which would skip our closing.
            signal.signal(stop, server.handle_exit)
        server.run([listener])


@contextmanager
def serving(settings: Settings) -> Iterator[str]:
    """Serve from a thread for the length of the block, and give the address."""
    with _prepared(settings) as (server, listener, url):
        thread = threading.Thread(target=server.run, args=([listener],), name="server")
        thread.start()
        try:
            while thread.is_alive() and not server.started:
                time.sleep(0.01)
            yield url
        finally:
            server.should_exit = True
            thread.join()
