"""Commands that run the service."""

import json
import signal
import tempfile
import time
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from service.cli.common import DataDir, Json, Model, errors, output, print_table
from service.cli.remote import print_matches
from service.client import connect

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str | None, Option(help="127.0.0.1 by default; others need a key.")] = None,
    port: Annotated[int | None, Option(help="8000 by default.")] = None,
    data_dir: DataDir = None,
    model: Model = None,
) -> None:
    """Serve the API and the page."""
    from service import logs, server, settings

    logs.configure_logging()
    server.serve(settings.load_settings(host=host, port=port, data_dir=data_dir, model=model))


@app.command()
def demo(
    port: Annotated[int, Option(help="Any free one by default.")] = 0,
    wait: Annotated[
        bool | None, Option(help="Keep serving the page; the default at a terminal.")
    ] = None,
) -> None:
    """Index a few sample scenes in a temporary gallery, search them, and open the page."""
    from service import samples, server, settings

    with (
        tempfile.TemporaryDirectory() as folder,
        server.serving(settings.scratch_settings(Path(folder), port=port)) as url,
        connect(url) as client,
    ):
        output.print(f"Indexing {len(samples.SCENES)} frames of {samples.CREDIT}.")
        for scene in samples.SCENES:
            client.call("POST", "/gallery", [("images", scene)], **samples.origin(scene))
        output.print(f"Searching for {samples.QUERY}, cut from another frame.\n")
        print_matches(client.call("POST", "/search", [("image", samples.QUERY)], top_k=8).json())
        if not (output.is_terminal if wait is None else wait):
            output.print("\n`hamw demo --wait` keeps serving, so that you can try the page.")
            return
        output.print(f"\nThe page is at {url}: click anybody. Ctrl-C ends the demo.")
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            webbrowser.open(url)
            while True:
                time.sleep(60)


@app.command()
def bench(
    folder: Annotated[
        Path | None, Argument(help="Your own scenes, in place of the samples.")
    ] = None,
    seconds: Annotated[float, Option(min=0, help="For each measurement.")] = 4,
    baseline: Annotated[bool, Option(help="Time the baseline too; it needs torch.")] = True,
    model: Model = None,
    as_json: Json = False,
) -> None:
    """Measure speed on this hardware, for the model alone and through HTTP."""
    from service.bench import run_bench

    with errors.status("measuring") as status:
        tables = run_bench(folder, seconds, baseline, model, status.update)
    if as_json:
        print(json.dumps(tables, indent=2))
        return
    for title, rows in tables.items():
        output.print(f"\n{title}", style="bold")
        print_table(list(rows[0]), (list(row.values()) for row in rows))


@app.command()
def doctor(model: Model = None) -> None:
    """Try each runtime on each device, and explain those that do not work."""
    from service.doctor import examine
    from service.settings import load_settings

    healthy = True
    for verdict, text in examine(load_settings(model=model)):
        output.print(f"{verdict:8}{text}")
        healthy &= verdict != "FAULT"
    raise typer.Exit(0 if healthy else 1)
