"""From the bytes of a call to checked values."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import parse_qsl

import numpy as np
import simdjson
from fastapi import Request
from pydantic import BaseModel, ValidationError
from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import Field, File, parse_options_header

from toolwear.errors import InputError, TooLargeError
from toolwear.formats.signal_files import read_signals, signals_from
from toolwear.passes import Signals, extras_of, make_pass
from toolwear.process import Process
from toolwear.store.measured import REQUEST_SUFFIX
from toolwear.store.placing import Arrival
from toolwear_services.http.problems import RefusedError, invalid
from toolwear_services.http.schemas import PassBody
from toolwear_services.settings import MAX_JSON_FIELDS, MAX_JSON_VALUES

Body = TypeVar("Body", bound=BaseModel)

MULTIPART, URLENCODED = "multipart/form-data", "application/x-www-form-urlencoded"
MOST_FIELDS = 100
FORM_LIMITS: Any = {"MAX_MEMORY_FILE_SIZE": float("inf"), "MAX_FIELDS": MOST_FIELDS, "MAX_FIELD_SIZE": 100_000}
_OBJECT_FIELDS = ("settings", "indicators", "loads", "control_life")
"""In a form, these are JSON text."""


@dataclass(frozen=True)
class Upload:
    """Bytes to archive as they came."""

    name: str
    data: bytes
    suffix: str


async def json_body(request: Request, kind: type[Body]) -> Body:
    return read_json(kind, request.headers.get("content-type", ""), await request.body())


def read_json(kind: type[Body], content_type: str, data: bytes) -> Body:
    if not _is_json(content_type):
        raise _unsupported(content_type, "application/json")
    return validate(kind, _object(data))


def read_pass(content_type: str, data: bytes, kind: type[PassBody] = PassBody) -> tuple[Any, Upload | None]:
    if _is_json(content_type):
        # Parsed, a value takes many times its two bytes of text.
        if len(data) > 2 * MAX_JSON_VALUES and data.count(b",") > MAX_JSON_VALUES:
            raise TooLargeError(
                f"The JSON has more than {MAX_JSON_VALUES:,} values. Send the signals as a file.", "signals"
            )
        body = validate(kind, _object_with_signals(data) if b'"signals"' in data else _object(data))
        return body, Upload("signals", data, REQUEST_SUFFIX) if body.signals else None
    fields, upload = read_form(content_type, data)
    for name in ("signals", "file"):
        if name in fields:
            raise InputError(
                f"The field {name} is text. In a form, send the signals as a file: -F file=@pass.csv.", name
            )
    nested = {name: _object(fields[name], name) for name in _OBJECT_FIELDS if name in fields}
    return validate(kind, fields | nested), upload


def read_form(content_type: str, data: bytes) -> tuple[dict[str, Any], Upload | None]:
    """An empty field counts as absent."""
    media_type, options = parse_options_header(content_type)
    try:
        if media_type.lower() == MULTIPART.encode():
            return _multipart(data, options.get(b"boundary"))
        if media_type.lower() == URLENCODED.encode() and not data.lstrip().startswith(b"{"):
            return _once(parse_qsl(data.decode(), errors="strict", max_num_fields=MOST_FIELDS)), None
    except (FormParserError, ValueError) as error:
        raise RefusedError("malformed", f"The form can't be read: {error}. Send its text as UTF-8.") from None
    raise _unsupported(content_type, f"application/json, or a form as {MULTIPART}")


def validate(kind: type[Body], fields: dict[str, Any]) -> Body:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        raise invalid(error.errors(), [field.alias or name for name, field in kind.model_fields.items()]) from None


def arrival_of(body: PassBody, upload: Upload | None, name: str, process: Process, expanded_bytes: int) -> Arrival:
    values = {"settings": body.settings or {}, "indicators": body.indicators or {}}
    pass_ = make_pass(
        process,
        tool=body.tool,
        number=body.number or 0,
        **values,
        tool_age_s=body.tool_age_s,
        machine=body.machine,
        ended_at=body.ended_at,
        cut_s=body.cut_s,
        next_cut_s=body.next_cut_s,
        operation=body.operation,
        loads=body.loads,
        control_life=body.control_life,
    )
    signals = _signals(body, upload, process, expanded_bytes)
    sample_rate_hz = None if signals is None else process.sample_rate_hz or body.sample_rate_hz
    extras = extras_of(pass_, **values)
    return Arrival(name, pass_, signals, body.edge, body.id, extras, sample_rate_hz, body.process is None)


def _signals(body: PassBody, upload: Upload | None, process: Process, expanded_bytes: int) -> Signals | None:
    if upload is None:
        if process.channels and not (process.indicators and body.indicators):
            wanted = ", ".join(process.channels)
            raise InputError(
                f"The pass has no signals. Send {wanted} as `signals` in JSON or as a form's `file`. If none were "
                "recorded, send each as [], so that the pass is counted.",
                "signals",
            )
        return None
    if not process.channels:
        field = "signals" if body.signals else "file"
        raise InputError(f"The process of {body.tool} has no channels. Send the pass without signals.", field)
    if body.signals:
        return signals_from(body.signals, process, body.sample_rate_hz)
    return read_signals(upload.data, upload.name, process, body.sample_rate_hz, expanded_bytes=expanded_bytes)


def _is_json(content_type: str) -> bool:
    return content_type.partition(";")[0].strip().lower() == "application/json"


def _unsupported(content_type: str, wanted: str) -> RefusedError:
    return RefusedError("unsupported-type", f"The body's Content-Type is {content_type or 'missing'}. Send {wanted}.")


def _object(text: bytes | str, field: str | None = None) -> dict[str, Any]:
    where = f"The field {field}" if field else "The body"
    try:
        parsed = json.loads(text, object_pairs_hook=_once)
    except (ValueError, RecursionError) as error:
        raise RefusedError("invalid" if field else "malformed", f"{where} is not JSON: {error}.", field) from None
    if not isinstance(parsed, dict):
        raise InputError(f'{where} is not a JSON object. Send one, as in {{"name": 1}}.', field)
    return parsed


def _object_with_signals(data: bytes) -> dict[str, Any]:
    """Plain lists of numbers go straight into arrays, at a tenth of the cost of Python's floats."""
    with suppress(ValueError, TypeError, LookupError, AttributeError, RuntimeError):
        document: Any = simdjson.Parser().parse(data)
        lists = document["signals"]
        # as_buffer would flatten a list within a channel, so each channel must account for one bracket.
        if _brackets(data, most=MOST_FIELDS) == len(lists):
            signals = _once((name, np.frombuffer(lists[name].as_buffer(of_type="d"))) for name in _names(lists))
            return _once((name, signals if name == "signals" else _plain(document[name])) for name in _names(document))
    # No signals, nulls, the NaN that Python and .NET write, or a mistake that the full parser will name.
    return _object(data)


def _brackets(data: bytes, most: int) -> int:
    """`bytes.count` takes twenty times as long."""
    count = at = 0
    while count < most and (at := data.find(b"[", at) + 1):
        count += 1
    return count


def _names(parsed: Any) -> list[str]:
    if len(parsed) > MOST_FIELDS:
        raise LookupError("simdjson looks for each name from the start")
    return list(parsed.keys())


def _plain(value: Any) -> Any:
    nested = isinstance(value, simdjson.Object | simdjson.Array)
    return json.loads(value.mini, object_pairs_hook=_once) if nested else value


def _once(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise InputError(f"The field {name} is given twice. Send it once.", name)
        if len(fields) == MAX_JSON_FIELDS:
            raise TooLargeError(f"An object has more than {MAX_JSON_FIELDS:,} fields. Send only the process's.")
        fields[name] = value
    return fields


def _multipart(data: bytes, boundary: bytes | None) -> tuple[dict[str, Any], Upload | None]:
    pairs: list[tuple[str, Any]] = []
    ended: list[bool] = []

    def on_field(field: Field) -> None:
        if field.value:
            pairs.append(((field.field_name or b"").decode(), field.value.decode()))

    def on_file(file: File) -> None:
        name, content = (file.field_name or b"").decode(), file.file_object.getvalue()  # type: ignore[union-attr]
        file_name = (file.file_name or b"").decode(errors="replace")
        if name == "file" and (content or file_name):
            # The suffix is all that the archive takes from the caller's name for the file.
            suffix = re.findall(r"(?:\.[a-z0-9]{1,8})?(?:\.gz)?\Z", file_name.lower())[0]
            pairs.append((name, Upload(file_name or "file", content, suffix)))
        elif content:
            pairs.append((name, content.decode()))

    parser = FormParser(MULTIPART, on_field, on_file, lambda: ended.append(True), boundary=boundary, config=FORM_LIMITS)
    parser.write(data)
    if not ended:
        raise ValueError("it ends before its last boundary")
    fields = _once(pairs)
    return fields, fields.pop("file") if isinstance(fields.get("file"), Upload) else None
