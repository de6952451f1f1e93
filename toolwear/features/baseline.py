"""An edge's own beginning, kept apart for each operation, since a change of settings moves every feature."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec import Struct

from toolwear.features.cut import Samples
from toolwear.passes import Pass

Settings = Mapping[str, float | str]

MOST_OPERATIONS = 16


class Operation(Struct, frozen=True):
    settings: Settings
    first: np.ndarray
    """Shape (passes, features): each feature's first values, NaN where there have been fewer."""
    recent: np.ndarray
    """Shape (passes, features), the latest last."""


def settings_of(pass_: Pass) -> Settings:
    """All that tells one kind of cut from another: the pass's settings, and its operation."""
    return {**pass_.settings, "operation": pass_.operation} if pass_.operation else pass_.settings


def same_operation(one: Settings, other: Settings) -> bool:
    """Numbers may differ by 2%, as those that a controller reads back do. A program's number is a name, and may not."""
    return one == other or (
        one.keys() == other.keys()
        and one.get("program") == other.get("program")
        and all(
            a == b if isinstance(a, str) or isinstance(b, str) else math.isclose(a, b, rel_tol=0.02)
            for a, b in ((one[name], other[name]) for name in one)
        )
    )


def runs(settings: Sequence[Settings]) -> Iterator[slice]:
    """Stretches of passes with equal settings."""
    start = 0
    for stop in range(1, len(settings) + 1):
        if stop == len(settings) or settings[stop] != settings[start]:
            yield slice(start, stop)
            start = stop


def take_operation(known: Sequence[Operation], blank: Operation) -> tuple[Operation, tuple[Operation, ...]]:
    """The known operation with the blank one's settings, else the blank one; and the latest of the others."""
    found = next((each for each in known if same_operation(each.settings, blank.settings)), blank)
    return found, tuple(each for each in known if each is not found)[1 - MOST_OPERATIONS :]


def running_baseline(first: Samples, values: Samples) -> tuple[Samples, Samples]:
    """For each pass, the median of each feature's first values up to that pass; and `first` with those added.

    The first pass alone would be fragile: it may be partial, corrupt or missing.
    """
    baseline = median(first)[None].repeat(len(values), axis=0)
    if np.isfinite(first).all():  # No place is left, as on all but an edge's first passes.
        return baseline, first
    present = np.isfinite(values)
    place = np.isfinite(first).sum(axis=0) + present.cumsum(axis=0) - 1
    joins = present & (place < len(first))
    first = first.copy()
    for row in np.flatnonzero(joins.any(axis=1)):
        first[place[row, joins[row]], joins[row]] = values[row, joins[row]]
        baseline[row:] = median(first)
    return baseline, first


def carried_forward(last: Samples, values: Samples) -> Samples:
    """`values`, each NaN replaced by the latest value above it, or by `last`, shape (1, features)."""
    if np.isfinite(values).all():
        return values
    both = np.concatenate([last, values])
    latest = np.maximum.accumulate(np.isfinite(both) * np.arange(len(both))[:, None], axis=0)
    return both[latest[1:], np.arange(both.shape[1])]


def median(values: Samples) -> Samples:
    """Of each column, NaN aside. `np.nanmedian` takes ten times as long on a few rows, and warns of an empty column."""
    ordered = np.sort(values, axis=0)
    if np.isfinite(values).all():  # Nothing is missing, and plain rows are quicker.
        return (ordered[(len(values) - 1) // 2] + ordered[len(values) // 2]) / 2
    count, column = np.isfinite(values).sum(axis=0), np.arange(values.shape[1])
    return (ordered[np.maximum(count - 1, 0) // 2, column] + ordered[count // 2, column]) / 2
