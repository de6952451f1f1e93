"""One cut, as a pass table or a request describes it."""

import json
import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toolwear.errors import InputError, TooLargeError
from toolwear.process import Process
from toolwear.text.names import key, listing, quoted, suggestion
from toolwear.text.units import unit_of
from toolwear.text.values import (
    DECIMAL_POINT,
    EMPTY,
    Notation,
    as_number,
    is_number,
    refuse_thousands_point,
    split_quantity,
)

LAST_PASS = 10_000_000
LONGEST_NAME = 200
LONGEST_EXTRAS = 100_000
LEAST_WEAR_UM, LEAST_WEAR_OF_LIMIT = 2, 0.005
MOST_WEAR_UM, MOST_WEAR_OF_LIMIT = 6000, 5

Signals = NDArray[np.float64]
"""Shape (channels, samples), in the order of the process's channels. An empty sample is NaN."""


@dataclass(frozen=True)
class Pass:
    """All that is known of a pass besides its signals and its wear. An empty indicator is left out."""

    tool: str
    number: int
    settings: Mapping[str, float | str] = field(default_factory=dict)
    indicators: Mapping[str, float] = field(default_factory=dict)
    tool_age_s: float | None = None
    machine: str | None = None
    ended_at: str | None = None
    cut_s: float | None = None
    """This cut's own seconds."""
    next_cut_s: float | None = None
    """The seconds of the cut that is planned next."""
    operation: str | None = None
    """The cut that the tool repeats, usually a part program."""
    loads: Mapping[str, float] = field(default_factory=dict)
    """The control's loads while the machine fed, in percent. They are watched without being listed in the process."""
    control_life: Mapping[str, float] = field(default_factory=dict)
    """The control's own limit for the tool, as `life_passes` or `life_s`."""

    def replace(self, **changes: Any) -> "Pass":
        """As `dataclasses.replace`, which takes eight times as long. A fold copies each pass twice."""
        copy = object.__new__(Pass)
        vars(copy).update(vars(self), **changes)
        return copy


def make_pass(
    process: Process,
    *,
    tool: str,
    number: int,
    settings: Mapping[str, Any],
    indicators: Mapping[str, Any],
    tool_age_s: float | None = None,
    machine: str | None = None,
    ended_at: str | datetime | None = None,
    cut_s: float | None = None,
    next_cut_s: float | None = None,
    operation: str | None = None,
    loads: Mapping[str, float] | None = None,
    control_life: Mapping[Any, float] | None = None,
) -> Pass:
    """A pass in its one spelling, so that a table and a request that mean the same give the same."""
    given = _by_name(settings, (*process.settings, "spindle_rpm"))
    if given.get("spindle_rpm") in (None, ""):
        given["spindle_rpm"] = process.spindle_rpm if "spindle_rpm" in process.settings else None
    known = {}
    for name in (*process.settings, *(["spindle_rpm"] if given["spindle_rpm"] is not None else [])):
        if name not in given:
            hint = suggestion(name, (each for each in settings if each not in given), "Is it")
            raise InputError(
                f"The setting {name} is missing.{hint} This process needs {listing(process.settings)}.",
                f"settings.{name}",
            )
        known[name] = read_setting(name, given[name])

    given = _by_name(indicators, process.indicators)
    absent = [name for name in process.indicators if name not in given]
    # An indicator may be empty, but one that is absent beside a name that nobody asked for is misspelt.
    if absent and (len(indicators) > len(given) or not (given or process.channels)):
        raise InputError(
            f"The indicator {absent[0]} is missing. This process needs {listing(process.indicators)}. "
            "Send null for one that has no value.",
            f"indicators.{absent[0]}",
        )
    values = {name: read_indicator(name, value) for name, value in given.items()}
    return Pass(
        tool=read_name("tool", tool),
        number=read_pass_number(number),
        settings=known,
        indicators={name: value for name, value in values.items() if math.isfinite(value)},
        tool_age_s=read_age(tool_age_s),
        machine=read_name("machine", machine) if machine and machine.strip() else None,
        ended_at=read_time(ended_at) if ended_at else None,
        cut_s=cut_s,
        next_cut_s=next_cut_s,
        operation=read_name("operation", operation) if operation and operation.strip() else None,
        loads=dict(loads or {}),
        control_life=dict(control_life or {}),
    )


def extras_of(pass_: Pass, *, settings: Mapping[str, Any], indicators: Mapping[str, Any]) -> str | None:
    """As JSON, those of the values given that `make_pass` left out. A later process.yaml may ask for them."""
    extras = {}
    for kind, given, taken in (("settings", settings, pass_.settings), ("indicators", indicators, pass_.indicators)):
        left_out = {name: value for name, value in given.items() if name not in taken}
        if plain := {name: value for name, value in left_out.items() if isinstance(value, str | int | float)}:
            extras[kind] = plain
    text = json.dumps(extras) if extras else None
    if text and len(text) > LONGEST_EXTRAS:
        raise TooLargeError(
            f"The settings and indicators that the process doesn't list take more than {LONGEST_EXTRAS:,} bytes. "
            "Send fewer.",
            next(iter(extras)),
        )
    return text


def with_extras(process: Process, pass_: Pass, extras: Mapping[str, Mapping[str, Any]]) -> Pass:
    """The pass with those of its extras that this process lists, as far as they can be read."""
    settings, indicators = dict(pass_.settings), dict(pass_.indicators)
    for name, value in _by_name(extras.get("settings", {}), process.settings).items():
        with suppress(InputError):
            settings.setdefault(name, read_setting(name, value))
    for name, value in _by_name(extras.get("indicators", {}), process.indicators).items():
        with suppress(InputError):
            if math.isfinite(number := read_indicator(name, value)):
                indicators.setdefault(name, number)
    return pass_.replace(settings=settings, indicators=indicators)


def _by_name(given: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    if all(name in given for name in names):
        return {name: given[name] for name in names}
    loose = {key(name): name for name in given if name not in names}
    spellings = {name: name if name in given else loose.get(key(name)) for name in names}
    return {name: given[spelling] for name, spelling in spellings.items() if spelling is not None}


def read_name(field: str, text: str) -> str:
    """A tool's or a machine's name. Only the spaces around it go, and accents take their composed form."""
    name = unicodedata.normalize("NFC", text).strip()
    if not name or len(name) > LONGEST_NAME or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", name):
        raise InputError(
            f"{field} is {quoted(text) if name else 'empty'}. Give a name: 1 to {LONGEST_NAME} printable characters.",
            field,
        )
    return name


def read_pass_number(value: object, notation: Notation = DECIMAL_POINT) -> int:
    number = _number("pass", "pass", value, notation)
    if not (0 <= number <= LAST_PASS and number.is_integer()):
        shown = "empty" if math.isnan(number) else f"{number:g}"
        raise InputError(f"pass is {shown}. Count an edge's passes in whole numbers, from 1 to {LAST_PASS:,}.", "pass")
    return int(number)


def read_age(value: object, notation: Notation = DECIMAL_POINT) -> float | None:
    age_s = _number("tool_age_s", "tool_age_s", value, notation)
    if age_s < 0 or age_s > 1e12:
        raise InputError(f"tool_age_s is {age_s:g}. Give the seconds that the edge has cut.", "tool_age_s")
    return None if math.isnan(age_s) else age_s


def wear_range_um(process: Process) -> tuple[float, float]:
    """A reading below this range, other than 0, is probably in mm. One above it is more than a tool can wear."""
    limit_um = process.severe_above_um or 0
    return max(LEAST_WEAR_UM, limit_um * LEAST_WEAR_OF_LIMIT), max(MOST_WEAR_UM, limit_um * MOST_WEAR_OF_LIMIT)


def read_indicator(name: str, value: object, notation: Notation = DECIMAL_POINT) -> float:
    """Not finite where there is no value."""
    return _number(name, f"indicators.{name}", value, notation)


def read_setting(name: str, value: object, notation: Notation = DECIMAL_POINT) -> float | str:
    """A number, or a word in lower case. A name that ends in a unit, such as `depth_mm`, takes numbers only."""
    if isinstance(value, bool):
        value = str(value)
    if isinstance(value, str) and not is_number(value) and not unit_of(name) and not _has_cutting_unit(value):
        word = " ".join(unicodedata.normalize("NFKC", value).casefold().replace("\0", "").split())
        if word == "none" or word not in EMPTY:  # No coolant is a setting like any other.
            return read_name(f"settings.{name}", word.rstrip("."))
    if unit_of(name) == "rpm" and not notation.grouped:
        try:
            refuse_thousands_point(value, None, largest=100_000)
        except ValueError as error:
            raise InputError(f"{name} {error}", f"settings.{name}") from None
    number = _number(name, f"settings.{name}", value, notation)
    if not abs(number) < 1e15 or (name == "spindle_rpm" and number <= 0):
        shown = "empty" if math.isnan(number) else f"{number:g}"
        raise InputError(f"The setting {name} is {shown}. Give its value for every pass.", f"settings.{name}")
    return number


def _has_cutting_unit(text: str) -> bool:
    """Whether this is a quantity such as `1.5 mm`, and not a grade such as `316L` or `6061 A`."""
    quantity = split_quantity(text)
    return quantity is not None and (len(quantity[1]) > 1 or quantity[1] in "°%")


def read_time(value: str | datetime) -> str:
    """RFC 3339 in UTC. A time with no zone is taken as UTC."""
    try:
        moment = datetime.fromisoformat(value.strip().upper()) if isinstance(value, str) else value
        return (moment.astimezone(UTC) if moment.tzinfo else moment).replace(tzinfo=None).isoformat() + "Z"
    except (ValueError, OverflowError):
        raise InputError(f"ended_at is {quoted(value)}. Write it as 2027-01-31T06:12:09Z.", "ended_at") from None


def _number(name: str, field: str, value: object, notation: Notation) -> float:
    try:
        return as_number(value, notation, unit_of(name))
    except ValueError as error:
        raise InputError(f"{name} {error}", field) from None
