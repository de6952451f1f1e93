"""One JSON object a line, on stderr. A call's lines share its request id, in every service that it reaches."""

import json
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

log = logging.getLogger("toolwear")
_call: ContextVar[dict[str, Any] | None] = ContextVar("call", default=None)


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            "request_id": request_id(),
            **getattr(record, "fields", {}),
            "error": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


def configure() -> None:
    """Everything from toolwear, and warnings from its libraries."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonLines())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    log.setLevel(logging.INFO)


@contextmanager
def call(given_id: str | None) -> Iterator[dict[str, Any]]:
    """Yields what `note` collects for the call's line."""
    usable = given_id and re.fullmatch(r"[A-Za-z0-9_.:-]{1,64}", given_id)
    fields = {"request_id": given_id if usable else os.urandom(8).hex()}
    token = _call.set(fields)
    try:
        yield fields
    finally:
        _call.reset(token)


def note(**fields: Any) -> None:
    if (collected := _call.get()) is not None:
        collected.update(fields)


def request_id() -> str | None:
    return (_call.get() or {}).get("request_id")


def add_time(field: str, seconds: float) -> None:
    if (collected := _call.get()) is not None:
        collected[field] = round(collected.get(field, 0) + 1000 * seconds, 2)
