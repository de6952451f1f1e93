"""Reads and checks the keys of a process: from `process.yaml`, from a bundle, or sent as JSON."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationError

from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.text.keys import (
    Flag,
    Keys,
    Name,
    Names,
    Where,
    pairs,
    problems_of,
    read_text,
    read_yaml,
    repeated,
    within,
)
from toolwear.text.names import key, suggestion
from toolwear.text.values import as_number, read_encoding

_TABLE_COLUMNS = re.compile(r"tool|pass|file|judged|endedat|toolages|(wear|vb|vbmax)\d*[um]m")


def _read_bands(value: Any) -> list[list[float]]:
    if isinstance(value, list | tuple) and all(isinstance(band, list | tuple) and len(band) == 2 for band in value):
        bands = [[as_number(end, unit="hz") for end in band] for band in value]
        if all(0 <= low < high for low, high in bands):
            return bands
    raise ValueError("is not a list of bands, each from low to high. Write it as [[2200, 2400]].")


def _read_column(value: Any) -> str | int:
    if not isinstance(value, int) and not read_text(value).isdecimal():
        return read_text(value)
    if not 1 <= int(value) <= 1_000_000:
        raise ValueError(f"is {value}. Give column numbers from 1.")
    return int(value)


def _filled(problem: str) -> AfterValidator:
    def require(value: Any) -> Any:
        if not (value.model_fields_set if isinstance(value, Keys) else value):
            raise ValueError(problem)
        return value

    return AfterValidator(require)


class Life(Keys):
    life_passes: Annotated[int | None, within(1, 10_000_000, "a whole number from 1", whole=True)] = None
    life_s: Annotated[float | None, within(1e-3, 1e9, "the seconds of cutting")] = None


_OwnLife = Annotated[Life, pairs("{life_passes: 8}"), _filled("has no life. Write {life_passes: 8} or {life_s: 900}.")]
_Parts = Annotated[Names, _filled("has no channels. List them, or take it out.")]
_Column = Annotated[str | int, BeforeValidator(_read_column)]


class Rules(Life):
    """The keys that say what to advise. None stands for a key that is left out: `Process` has the defaults."""

    severe_above_um: Annotated[float | None, within(6, 20_000, "the limit in µm, not mm: 0.3 mm is 300")] = None
    medium_above_um: Annotated[float | None, within(2, 20_000, "it in µm, not mm: 0.1 mm is 100")] = None
    risk: Annotated[float | None, within(1e-6, 1 - 1e-6, "a chance between 0 and 1: 20% is 0.2")] = None
    horizon_passes: Annotated[int | None, within(1, 100_000, "a whole number from 1", whole=True)] = None
    plan_ahead_passes: Annotated[int | None, within(0, 100_000, "a whole number from 0", whole=True)] = None
    operations: Annotated[dict[Name, _OwnLife] | None, pairs("{O1048: {life_passes: 8}}")] = None
    extend_percent: Annotated[float | None, within(0, 1000, "a percentage from 0, such as 25")] = None
    shadow: Flag | None = None
    rise_limit_percent: Annotated[float | None, within(1, 10_000, "a percentage, not a share: 40 for 40%")] = None
    edge_cost: Annotated[float | None, within(0, 1e12, "an amount from 0")] = None
    failure_cost: Annotated[float | None, within(0, 1e12, "an amount from 0")] = None


class ProcessKeys(Rules):
    sample_rate_hz: Annotated[float | None, within(1e-3, 1e9, "the samples a second")] = None
    channels: Names | None = None
    resultants: Annotated[dict[Name, _Parts] | None, pairs("{bending: [bending_x, bending_y]}")] = None
    indicators: Names | None = None
    settings: Names | None = None
    spindle_rpm: Annotated[float | None, within(1e-3, 1e6, "the revolutions a minute")] = None
    teeth: Annotated[int | None, within(1, 1000, "a whole number from 1", whole=True)] = None
    bands_hz: Annotated[tuple[tuple[float, float], ...] | None, BeforeValidator(_read_bands)] = None
    simulated: Flag | None = None
    columns: Annotated[dict[Name, _Column] | None, pairs("{force_x: Fx, sound: 2}")] = None
    units: Annotated[dict[Name, Name] | None, pairs("{force_x: N}")] = None
    encoding: Annotated[Name, AfterValidator(read_encoding)] | None = None


def read_process(path: Path) -> Process:
    return _require_valid(*examine_process(Path(path)))


def process_from(mapping: Mapping[str, Any], where: str) -> Process:
    """The inverse of `dataclasses.asdict`, with every check of `process.yaml`. `where` begins each message."""
    return _require_valid(*_examine(mapping, lambda location: where))


def examine_process(path: Path) -> tuple[Process, list[str]]:
    """The process as far as its valid keys go, and every problem of the file."""
    file = read_yaml(path, if_missing="`toolwear new FOLDER` drafts one from exports.")
    if not file.values:
        raise InputError(f"{path} holds no keys. It needs lines such as `severe_above_um: 300` and `channels: [x]`.")
    return _examine(file.values, file.where)


def _require_valid(process: Process, problems: list[str]) -> Process:
    if problems:
        raise InputError("\n".join(problems))
    return process


def _examine(given: Mapping[str, Any], where: Where) -> tuple[Process, list[str]]:
    try:
        keys, problems, faulty = ProcessKeys.model_validate(given), [], set()
    except ValidationError as error:
        found = problems_of(error, where)
        problems, faulty = list(found.values()), {location[0] for location in found}
        keys = ProcessKeys.model_validate({name: value for name, value in given.items() if name not in faulty})
    values = keys.model_dump(exclude_unset=True)
    if keys.severe_above_um:
        values.setdefault("medium_above_um", keys.severe_above_um / 3)
    process = Process(**values)
    if not values and not problems:
        problems.append(f"{where(())}: no key has a value. Give at least the fixed life, such as `life_passes: 120`.")
    if faulty.isdisjoint(ProcessKeys.model_fields):  # Without a faulty key, the others may only seem to contradict.
        problems += [f"{where((name,))}: {problem}" for name, problem in _contradictions(process)]
    return process, problems


def _contradictions(process: Process) -> list[tuple[str, str]]:
    found = []
    if process.medium_above_um and not process.severe_above_um:
        found.append(("medium_above_um", "medium_above_um needs severe_above_um. Give the wear limit, such as 300."))
    if process.shadow and not process.has_fixed_life:
        found.append(("shadow", "shadow lets the fixed life advise, and there is none. Add life_passes or life_s."))
    if process.medium_above_um and process.medium_above_um >= process.limit_um:
        found.append(("medium_above_um", "medium_above_um must be below severe_above_um. Lower it, or leave it out."))
    parts = [part for each in process.resultants.values() for part in each]
    for where, names in (("resultants", parts), ("columns", process.columns), ("units", process.units)):
        found += [
            (where, f"{where} names {name}, which is not listed in channels.{suggestion(name, process.channels)}")
            for name in names
            if name not in process.channels
        ]
    for name in repeated([*process.channels, *process.resultants]):
        found.append(("resultants", f"{name} is both a channel and a resultant. Rename the resultant."))
    for name in repeated([*process.settings, *process.indicators]):
        found.append(("settings", f"{name} is both a setting and an indicator. Keep one."))
    for where, columns in (("settings", process.settings), ("indicators", process.indicators)):
        found += [
            (where, f"{name} has a meaning of its own in the pass table. Take it out of {where}.")
            for name in columns
            if _TABLE_COLUMNS.fullmatch(key(name))
        ]
    if process.bands_hz and not process.sample_rate_hz:
        found.append(("bands_hz", "bands_hz needs sample_rate_hz. Add it."))
    for low, high in process.bands_hz:
        if process.sample_rate_hz and high > process.sample_rate_hz / 2:
            found.append(("bands_hz", f"the band {low:g} to {high:g} Hz reaches past half the sample rate. Lower it."))
    return found
