"""Chosen matches as a file to hand on."""

import csv
import io
from dataclasses import dataclass
from datetime import UTC, datetime

import jinja2
from fastapi import APIRouter, Response

from gallery.records import Match
from service import pictures
from service.access import needs
from service.core import Core
from service.requests import Export
from service.routes import Recorder, Service

SCENE_SIDE = 800
COLUMNS = ("person_id", "scene_id", "scene_name", "collection", "camera", "captured_at", "offset")
TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("service"), autoescape=True)

router = APIRouter(tags=["search"], dependencies=[needs("search")])


@dataclass(frozen=True)
class Row:
    match: Match
    similarity: float | None


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return value.isoformat() if isinstance(value, datetime) else value


def _csv(rows: list[Row]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)  # or a semicolon could start a cell
    writer.writerow([*COLUMNS, "x1", "y1", "x2", "y2", "similarity"])
    for row in rows:
        cells = (_cell(getattr(row.match, column)) for column in COLUMNS)
        writer.writerow([*cells, *row.match.box, row.similarity])
    return text.getvalue().encode("utf-8-sig")  # without the mark, Excel guesses a code page


def _html(core: Core, title: str, rows: list[Row]) -> bytes:
    gallery, zone = core.gallery, core.settings.timezone
    entries = [
        {
            "match": row.match,
            "similarity": row.similarity,
            "time": row.match.captured_at and row.match.captured_at.astimezone(zone),
            "scene": gallery.scene(row.match.scene_id),
            "crop": pictures.data_url(pictures.stored_crop(gallery, row.match.person_id)),
            "picture": pictures.data_url(
                pictures.stored_scene(gallery, row.match.scene_id, SCENE_SIDE)
            ),
        }
        for row in rows
    ]
    made, template = datetime.now(UTC).astimezone(zone), TEMPLATES.get_template("report.html")
    return template.render(title=title, entries=entries, made=made, model=gallery.model).encode()


@router.post(
    "/export",
    response_class=Response,
    responses={200: {"content": {"text/html": {}, "text/csv": {}}}},
)
async def export(chosen: Export, core: Service, record: Recorder) -> Response:
    """A report with its pictures inside, or a table. Erasure does not reach an exported file."""

    def render() -> bytes:
        rows = [Row(core.gallery.person(m.person_id)[0], m.similarity) for m in chosen.matches]
        return _csv(rows) if chosen.format == "csv" else _html(core, chosen.title, rows)

    content = await core.run(render)
    record("export", format=chosen.format, person_ids=[m.person_id for m in chosen.matches])
    headers = {"Content-Disposition": f'attachment; filename="matches.{chosen.format}"'}
    return Response(content, headers=headers, media_type=f"text/{chosen.format}")
