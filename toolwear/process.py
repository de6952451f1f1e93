"""A process: one kind of work, with its own sensors, limit and models."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec
import yaml

from toolwear.errors import InputError
from toolwear.text.names import key, listing, quoted, suggestion
from toolwear.text.units import unit_of
from toolwear.text.values import as_number, as_utf8, read_encoding, refuse_thousands_point
from toolwear.words import Condition

_LARGEST_FILE_BYTES = 2**20
_TABLE_COLUMNS = re.compile(r"tool|pass|file|judged|endedat|toolages|(wear|vb|vbmax)\d*[um]m")


@dataclass(frozen=True)
class Process:
    """The keys of `process.yaml`. Every field is plain JSON data, since bundles store it."""

    severe_above_um: float | None = None
    medium_above_um: float | None = None
    sample_rate_hz: float | None = None
    channels: tuple[str, ...] = ()
    resultants: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    indicators: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()
    spindle_rpm: float | None = None
    teeth: int | None = None
    bands_hz: tuple[tuple[float, float], ...] = ()
    risk: float | None = None
    """As the user wrote it. `toolwear.assessment.risk` decides which holds."""
    horizon_passes: int = 1
    plan_ahead_passes: int | None = None
    """The notice that `plan_change` gives. Left out, it scales with the life."""
    simulated: bool = False
    columns: Mapping[str, str | int] = field(default_factory=dict)
    """For a channel that the files call otherwise: its name there, or its column number from 1."""
    units: Mapping[str, str] = field(default_factory=dict)
    """For a channel: the unit that its files must state, if they state one."""
    encoding: str | None = None
    """Of text files that are not UTF-8."""
    life_passes: int | None = None
    life_s: float | None = None
    """The fixed life: where the plant changes a tool today. With both, the one that is reached first."""
    operations: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For an operation: `life_passes` or `life_s` of an edge that did nothing else."""
    extend_percent: float = 25.0
    """How far past the fixed life a model that has proved itself may run an edge."""
    shadow: bool = False
    """The fixed life advises, and the model's advice is only recorded."""
    rise_limit_percent: float | None = None
    edge_cost: float | None = None
    failure_cost: float | None = None

    @property
    def limit_um(self) -> float:
        """Infinite where no wear is measured."""
        return self.severe_above_um or math.inf

    @property
    def thresholds_um(self) -> tuple[float, float]:
        """Above these the wear is medium, and severe."""
        return self.medium_above_um or math.inf, self.limit_um

    @property
    def has_fixed_life(self) -> bool:
        return bool(self.life_passes or self.life_s or self.operations)

    def condition_of(self, wear_um: float) -> Condition:
        medium_um, severe_um = self.thresholds_um
        return "severe" if wear_um > severe_um else "medium" if wear_um > medium_um else "minor"

    def under_rules_of(self, other: "Process") -> "Process":
        return replace(self, **{rule: getattr(other, rule) for rule in RULES})


RULES = (
    "severe_above_um",
    "medium_above_um",
    "risk",
    "horizon_passes",
    "plan_ahead_passes",
    "life_passes",
    "life_s",
    "operations",
    "extend_percent",
    "shadow",
    "rise_limit_percent",
    "edge_cost",
    "failure_cost",
)
"""The keys that say what to advise. They hold whatever the model was trained under."""


def read_process(path: Path) -> Process:
    return _sound(*examine_process(Path(path)))


def process_from(mapping: Mapping[str, Any], where: str) -> Process:
    """The inverse of `dataclasses.asdict`, with every check of `process.yaml`."""
    return _sound(*_examine(mapping, lambda name: where))


def examine_process(path: Path) -> tuple[Process, list[str]]:
    """Every problem of a `process.yaml`, and the process as far as its sound keys go."""
    try:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise InputError(f"{path} is larger than 1 MiB, so it is no description of a process.")
        data = path.read_bytes()
        own_encoding = re.search(rb"(?m)^encoding:\W*([\w-]+)", data)
        text = as_utf8(data, own_encoding[1].decode() if own_encoding else None).decode()
        # This loader leaves every value as text, so that a channel called `no` or `007` keeps its name.
        loader = yaml.BaseLoader(text.replace("\xa0", " ").expandtabs(2))
        node = loader.get_single_node()
        if not isinstance(node, yaml.MappingNode):
            raise InputError(
                f"{path} holds no keys. It needs lines such as `severe_above_um: 300` and `channels: [x]`."
            )
        mapping = loader.construct_document(node)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. `toolwear new FOLDER` drafts one from exports.") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where, cause = f"{path}, line {mark.line + 1}" if mark else path, getattr(error, "problem", "it is not text")
        raise InputError(f"{where}: this is not YAML ({cause}). Write a `key: value` a line.") from None
    lines = {name.value: name.start_mark.line + 1 for name, _ in node.value}
    process, problems = _examine(mapping, lambda name: f"{path}, line {lines[name]}" if name in lines else str(path))
    for each in (node, *(value for _, value in node.value if isinstance(value, yaml.MappingNode))):
        twice = _repeated([name.value for name, _ in each.value])
        problems += [f"{path}: {name} is given twice. Keep one." for name in twice]
    return process, problems


def write_process(path: Path, process: Process) -> None:
    """Writes the keys that differ from their defaults."""
    defaults = msgspec.to_builtins(Process())
    stated = {name: value for name, value in msgspec.to_builtins(process).items() if value != defaults[name]}
    text = yaml.safe_dump(stated, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    path.write_text(text, encoding="utf-8")


def _sound(process: Process, problems: list[str]) -> Process:
    if problems:
        raise InputError("\n".join(problems))
    return process


def _examine(mapping: Mapping[str, Any], where: Callable[[str], str]) -> tuple[Process, list[str]]:
    values, problems, faulty = {}, [], set()
    for name, value in mapping.items():
        if name not in _READERS:
            hint = suggestion(name, _READERS) or f" The keys are {listing(_READERS, 20)}."
            problems.append(f"{where(name)}: {quoted(name)} is not a known key.{hint}")
        elif value not in (None, "", "~", "null"):
            try:
                values[name] = _READERS[name](value, unit_of(name))
            except ValueError as error:
                faulty.add(name)
                problems.append(f"{where(name)}: {name} {error}")
    if "severe_above_um" in values:
        values.setdefault("medium_above_um", values["severe_above_um"] / 3)
    process = Process(**values)
    if not values and not problems:
        problems.append(f"{where('')}: no key has a value. Give at least the fixed life, such as `life_passes: 120`.")
    if not faulty:
        problems += [f"{where(name)}: {problem}" for name, problem in _contradictions(process)]
    return process, problems


def _contradictions(process: Process) -> list[tuple[str, str]]:
    found = []
    if process.medium_above_um and not process.severe_above_um:
        found.append(("medium_above_um", "medium_above_um needs severe_above_um. Give the wear limit, such as 300."))
    if process.shadow and not process.has_fixed_life:
        found.append(("shadow", "shadow lets the fixed life advise, and there is none. Add life_passes or life_s."))
    if process.rise_limit_percent and not (process.channels or process.indicators):
        found.append(("rise_limit_percent", "rise_limit_percent needs a load. List it in channels or indicators."))
    if process.medium_above_um and process.medium_above_um >= process.limit_um:
        found.append(("medium_above_um", "medium_above_um must be below severe_above_um. Lower it, or leave it out."))
    parts = [part for each in process.resultants.values() for part in each]
    for where, names in (("resultants", parts), ("columns", process.columns), ("units", process.units)):
        found += [
            (where, f"{where} names {name}, which is not listed in channels.{suggestion(name, process.channels)}")
            for name in names
            if name not in process.channels
        ]
    for name in _repeated([*process.channels, *process.resultants]):
        found.append(("resultants", f"{name} is both a channel and a resultant. Rename the resultant."))
    for name in _repeated([*process.settings, *process.indicators]):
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


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _within(low: float, high: float, remedy: str, kind: type = float) -> Callable[[Any, str | None], Any]:
    def read(value: Any, unit: str | None) -> Any:
        refuse_thousands_point(value, unit, high)
        number = as_number(value, unit=unit)
        if not low <= number <= high or kind(number) != number:
            raise ValueError(f"is {number:g}. Give {remedy}.")
        return kind(number)

    return read


def _name(value: Any, unit: str | None = None) -> str:
    if not isinstance(value, str) or not value.strip() or len(value) > 200:
        raise ValueError("holds something other than a name. Quote a name that has a colon, comma or bracket in it.")
    return value.strip()


def _encoding(value: Any, unit: str | None) -> str:
    return read_encoding(_name(value))


def _names(value: Any, unit: str | None = None) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise ValueError("is not a list. Write it as [first, second].")
    names = [_name(each) for each in (value if isinstance(value, list | tuple) else str(value).split(","))]
    if twice := _repeated(names):
        raise ValueError(f"lists {listing(twice)} twice. Keep one.")
    return tuple(names)


def _column(value: Any) -> str | int:
    if isinstance(value, int) or _name(value).isdecimal():
        return _within(1, 1e6, "column numbers from 1", int)(value, None)
    return _name(value)


def _each(read: Callable[[Any], Any], example: str) -> Callable[[Any, str | None], dict[str, Any]]:
    def read_all(value: Any, unit: str | None) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise ValueError(f"does not pair names with values. Write it as {example}.")
        return {_name(name): read(each) for name, each in value.items()}

    return read_all


def _parts(value: Any) -> tuple[str, ...]:
    if not (names := _names(value)):
        raise ValueError("has an entry with no channels. List them, or take it out.")
    return names


def _life(value: Any) -> dict[str, float]:
    if not (isinstance(value, Mapping) and value and set(value) <= {"life_passes", "life_s"}):
        raise ValueError("has an entry with no life. Write it as {O1048: {life_passes: 8}, O1040: {life_s: 900}}.")
    return {name: _READERS[name](each, unit_of(name)) for name, each in value.items()}


def _bands(value: Any, unit: str | None) -> tuple[tuple[float, float], ...]:
    pairs = list | tuple
    if isinstance(value, pairs) and all(isinstance(band, pairs) and len(band) == 2 for band in value):
        bands = tuple((as_number(low, unit=unit), as_number(high, unit=unit)) for low, high in value)
        if all(0 <= low < high for low, high in bands):
            return bands
    raise ValueError("is not a list of bands, each from low to high. Write it as [[2200, 2400]].")


def _flag(value: Any, unit: str | None) -> bool:
    if not isinstance(value, str | bool) or str(value).lower() not in ("true", "false", "yes", "no"):
        raise ValueError("is neither true nor false. Write one of them.")
    return str(value).lower() in ("true", "yes")


_READERS: dict[str, Callable[[Any, str | None], Any]] = {
    "severe_above_um": _within(6, 20_000, "the limit in µm, not mm: 0.3 mm is 300"),
    "medium_above_um": _within(2, 20_000, "it in µm, not mm: 0.1 mm is 100"),
    "sample_rate_hz": _within(1e-3, 1e9, "the samples a second"),
    "channels": _names,
    "resultants": _each(_parts, "{bending: [bending_x, bending_y]}"),
    "indicators": _names,
    "settings": _names,
    "spindle_rpm": _within(1e-3, 1e6, "the revolutions a minute"),
    "teeth": _within(1, 1000, "a whole number from 1", int),
    "bands_hz": _bands,
    "risk": _within(1e-6, 1 - 1e-6, "a chance between 0 and 1: 20% is 0.2"),
    "horizon_passes": _within(1, 100_000, "a whole number from 1", int),
    "plan_ahead_passes": _within(0, 100_000, "a whole number from 0", int),
    "simulated": _flag,
    "columns": _each(_column, "{force_x: Fx, sound: 2}"),
    "units": _each(_name, "{force_x: N}"),
    "encoding": _encoding,
    "life_passes": _within(1, 10_000_000, "a whole number from 1", int),
    "life_s": _within(1e-3, 1e9, "the seconds of cutting"),
    "operations": _each(_life, "{O1048: {life_passes: 8}}"),
    "extend_percent": _within(0, 1000, "a percentage from 0, such as 25"),
    "shadow": _flag,
    "rise_limit_percent": _within(1, 10_000, "a percentage, not a share: 40 for 40%"),
    "edge_cost": _within(0, 1e12, "an amount from 0"),
    "failure_cost": _within(0, 1e12, "an amount from 0"),
}
