"""The service's log and the audit log: one JSON object a line."""

import json
import logging
import sys
from contextvars import ContextVar
from datetime import UTC, datetime
from logging.handlers import WatchedFileHandler
from pathlib import Path
from typing import Any

AUDIT_FILE = "audit.jsonl"
request_id: ContextVar[str | None] = ContextVar("request_id", default=None)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({k: v for k, v in entry.items() if v is not None}, default=str)


def configure_logging() -> None:
    """Plain lines for a person at a terminal, JSON for everything else."""
    handler = logging.StreamHandler()
    if not sys.stderr.isatty():
        handler.setFormatter(JsonLines())
    logging.basicConfig(level=logging.WARNING, format="%(message)s", handlers=[handler])
    logging.getLogger("hamw").setLevel(logging.INFO)


class Audit:
    """Who searched, exported or erased what. It holds ids and filters, never a picture."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (folder / AUDIT_FILE).touch(0o600)
        self.log = logging.Logger("audit")
        self.handler = WatchedFileHandler(folder / AUDIT_FILE, encoding="utf-8")
        self.handler.setFormatter(JsonLines())
        self.log.addHandler(self.handler)

    def record(self, action: str, **fields: Any) -> None:
        self.log.info(action, extra={"fields": fields})

    def close(self) -> None:
        self.handler.close()
