"""The items of a list as rows of CSV. The columns come from the reply's model, so they are the same for any data."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, get_args, get_origin

from pydantic import BaseModel

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet runs a cell that begins with one of these, unless an apostrophe comes first."""

Column = tuple[str, ...]
"""The way to a value through nested objects."""


def columns_of(item: type[BaseModel]) -> list[Column]:
    columns: list[Column] = []
    for name, field in item.model_fields.items():
        kinds = () if get_origin(field.annotation) is list else (field.annotation, *get_args(field.annotation))
        nested = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), None)
        columns += [(field.alias or name, *rest) for rest in (columns_of(nested) if nested else [()])]
    return columns


def header(columns: Sequence[Column]) -> str:
    return _written([[".".join(column) for column in columns]])


def rows(columns: Sequence[Column], items: Iterable[Mapping[str, Any]]) -> str:
    return _written([_cell(_at(item, column)) for column in columns] for item in items)


def _at(value: Any, column: Column) -> Any:
    for name in column:
        value = value and value.get(name)
    return value


def _cell(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Mapping):
        return json.dumps(value, ensure_ascii=False) if value else None
    if isinstance(value, list | tuple):
        value = "; ".join(map(_brief, value))
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def _brief(item: Any) -> str:
    """An object's first two values: a reason's code and message, or a reading's pass and wear."""
    return ": ".join(map(str, list(item.values())[:2])) if isinstance(item, Mapping) else str(item)


def _written(lines: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue()
