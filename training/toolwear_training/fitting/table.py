"""The training tools of one fold, as the matrix that members are fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.models.inputs import Followed
from toolwear.models.member import Floats
from toolwear.process import Process


@dataclass(frozen=True)
class Table:
    """A row a recorded pass, by tool and pass. Every value in `rows` is finite, and none is standardised.

    The columns are:
    - `age`, and `prior`, the root of the wear that age and settings alone predict;
    - `setting:NAME` for a number, and `setting:NAME=WORD`, 0 or 1, for a word;
    - `raw:FEATURE`, as computed, for every feature (`set/channel/quantity`) and indicator (`indicator/NAME`);
    - `level:FEATURE` and `rise:FEATURE` for the features that follow wear best, the best first: on a log scale where
      positive, and relative to the edge's own beginning.
    """

    process: Process
    columns: tuple[str, ...]
    rows: Floats
    tool: np.ndarray
    """Which tool each row belongs to, counted from 0."""
    number: np.ndarray
    wear_um: Floats
    """As measured, else NaN."""
    filled_um: Floats
    """Linear between a tool's measurements, NaN outside them. For fitting, never for scoring."""
    followed: Followed | None = None
    """More about the features behind the `level:` and `rise:` columns."""

    def named(self, *prefixes: str) -> tuple[str, ...]:
        return tuple(name for name in self.columns if name.startswith(prefixes))

    def select(self, columns: Sequence[str]) -> Floats:
        place = {name: index for index, name in enumerate(self.columns)}
        return self.rows[:, [place[name] for name in columns]]
