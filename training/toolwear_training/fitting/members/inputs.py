"""Which of a table's columns a member reads, by the names that `features` takes in params.yaml."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

import numpy as np

from toolwear.models.member import Floats
from toolwear_training.fitting.table import Table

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


def input_columns(table: Table, features: str | Sequence[str], *, settings: bool) -> tuple[str, ...]:
    """A name is a key of `_PATTERNS`, or else a feature set such as `cwt`, whose columns are all taken."""
    columns = [
        column
        for name in _names_in(features)
        for pattern in _PATTERNS.get(name, [f"raw:{name}/*"])
        for column in table.named(pattern.partition("*")[0])
        if fnmatchcase(column, pattern) and (name != "fourteen" or _among_fourteen(column))
    ]
    return (*columns, *(table.named("setting:") if settings else ()))


def sets_in(features: str | Sequence[str]) -> list[str]:
    """The feature sets that these names need, beyond those that are always computed."""
    return [name for name in _names_in(features) if name not in _PATTERNS]


def _names_in(features: str | Sequence[str]) -> list[str]:
    return [features] if isinstance(features, str) else list(features)


def _among_fourteen(column: str) -> bool:
    """The paper reads only the mean of a force."""
    return column.startswith("raw:indicator/") or "force" not in column.casefold() or column.endswith("/mean")


def spread(rows: Floats) -> Floats:
    """Each column's standard deviation, or 1 where it is constant."""
    return np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0)
