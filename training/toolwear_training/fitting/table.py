"""The training tools of one fold, as the matrix that members are fitted to, and the choice of its rows and columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from toolwear.models.inputs import FURTHER_RISE, Followed
from toolwear.models.member import Floats
from toolwear.process import Process
from toolwear_training.fitting.records import Record, spaced

_PATTERNS = {
    "prior": ["prior"],
    "age": ["age"],
    "level": ["level:*"],
    "rise": ["rise:*"],
    "statistics": ["raw:statistics/*", "raw:indicator/*"],
    "fourteen": [
        *(f"raw:statistics/*/{quantity}" for quantity in ("mean", "std", "kurtosis", "skewness")),
        "raw:bands/*_hz",
        "raw:indicator/*",
    ],
}
"""The columns that each name under `features` in params.yaml stands for. Any other name is a whole feature set."""
RISE = "_rise"
"""After the name of a feature set: the rises of those of its features that follow wear best."""


@dataclass(frozen=True)
class Table:
    """A row a recorded pass, by tool and pass. `Inputs.columns` explains the columns. Every value is finite."""

    process: Process
    columns: tuple[str, ...]
    rows: Floats
    tool: np.ndarray
    """Which tool each row belongs to, counted from 0."""
    number: np.ndarray
    wear_um: Floats
    """As measured, else NaN."""
    filled_um: Floats
    """Interpolated between a tool's readings, NaN outside them. For fitting, never for scoring."""
    followed: Followed | None = None
    """More about the features behind the `level:` and `rise:` columns."""

    @classmethod
    def of(cls, process: Process, records: Sequence[Record], columns: tuple[str, ...], rows: Floats) -> "Table":
        """`rows` has one for each pass of the records."""
        return cls(
            process,
            columns,
            rows,
            tool=np.repeat(np.arange(len(records)), [len(record.number) for record in records]),
            number=np.concatenate([record.number for record in records]),
            wear_um=np.concatenate([record.wear_um for record in records]),
            filled_um=np.concatenate([record.filled_um for record in records]),
        )

    def named(self, *prefixes: str) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name.startswith(prefixes))

    def select(self, columns: Sequence[str]) -> Floats:
        place = {name: index for index, name in enumerate(self.columns)}
        return self.rows[:, [place[name] for name in columns]]

    def sample(self, *, passes_a_tool: int, most_rows: int, interpolated: bool) -> np.ndarray:
        """The indices of rows to learn from, evenly spread, so that tools count about alike however long they are.

        They are measured rows, unless `interpolated` is set or the tool has only one reading.
        """
        tools = np.unique(self.tool)
        most = int(np.clip(most_rows // len(tools), 2, passes_a_tool))
        chosen = []
        for tool in spaced(tools, most_rows // 2):
            rows = np.flatnonzero(self.tool == tool)
            measured, filled = rows[np.isfinite(self.wear_um[rows])], rows[np.isfinite(self.filled_um[rows])]
            chosen.append(spaced(filled if interpolated or len(measured) < 2 else measured, most))
        return np.concatenate(chosen)


def input_columns(table: Table, features: str | Sequence[str], *, settings: bool) -> tuple[str, ...]:
    columns = [
        column
        for name in _as_list(features)
        for pattern in _patterns(name)
        for column in table.named(pattern.partition("*")[0])
        if fnmatchcase(column, pattern) and (name != "fourteen" or _among_fourteen(column))
    ]
    return (*columns, *(table.named("setting:") if settings else ()))


def sets_read_by(member: Mapping[str, Any]) -> list[str]:
    """The feature sets that a member of params.yaml needs, beyond those that are always computed."""
    names = [*_as_list(member.get("features") or []), *_as_list(member.get("also_reads") or [])]
    return [name.removesuffix(RISE) for name in names if name not in _PATTERNS]


def rising_sets(members: Iterable[Mapping[str, Any]]) -> list[str]:
    """The feature sets whose rises these members of params.yaml read."""
    names = {name for member in members for name in _as_list(member.get("features") or [])}
    return sorted(name.removesuffix(RISE) for name in names if name.endswith(RISE))


def spread(rows: Floats) -> Floats:
    """Each column's standard deviation, or 1 where it is constant."""
    return np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0)


def _patterns(name: str) -> list[str]:
    of_set = f"{FURTHER_RISE}{name.removesuffix(RISE)}/*" if name.endswith(RISE) else f"raw:{name}/*"
    return _PATTERNS.get(name, [of_set])


def _as_list(features: str | Sequence[str]) -> list[str]:
    return [features] if isinstance(features, str) else list(features)


def _among_fourteen(column: str) -> bool:
    """The paper reads only the mean of a force."""
    return column.startswith("raw:indicator/") or "force" not in column.casefold() or column.endswith("/mean")
