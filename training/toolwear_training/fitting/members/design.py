"""What the regression members share: rows to learn from, and sensors weighted by their relevance."""

from dataclasses import dataclass

import numpy as np

from toolwear.models.member import Floats, Member
from toolwear_training.fitting.records import spaced
from toolwear_training.fitting.table import Table

LEVEL_SHARE = 0.6
"""A level also carries its sensor's gain, which a rise is free of."""


@dataclass(frozen=True)
class Design:
    columns: tuple[str, ...]
    """`prior`, then the levels, then the rises."""
    rows: Floats
    root: Floats
    """Of the wear in µm."""
    tool: np.ndarray
    slope: Floats
    relevance: Floats

    @property
    def tools(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.tool == each) for each in np.unique(self.tool)]

    def stretch(self, values: Floats) -> Floats:
        """Factors that give the prior, and the rises together, a variance of one, and the levels their share."""
        spread = values.std(axis=0)
        return np.sqrt([1.0, *LEVEL_SHARE * self.relevance, *self.relevance]) / np.where(spread > 1e-9, spread, np.inf)

    def departures(self) -> Floats:
        """A matrix that takes rows to the prior and to what each sensor shows beyond it, both stretched."""
        matrix = np.eye(len(self.columns))
        matrix[0, 1:] = -np.tile(self.slope, 2)
        return matrix * self.stretch(self.rows @ matrix)

    def member(self, slopes: Floats, at_centre: float, **arrays: np.ndarray) -> Member:
        intercept = np.array([at_centre - self.rows.mean(axis=0) @ slopes])
        return Member("trend", self.columns, {"slopes": slopes, "intercept": intercept, **arrays})


def design_of(table: Table, *, passes_a_tool: int, most_rows: int, between: bool) -> Design:
    """Tools count about alike, however often they were measured. `between` also learns from interpolated wear."""
    assert table.followed
    tools = np.unique(table.tool)
    most = int(np.clip(most_rows // len(tools), 2, passes_a_tool))
    chosen = []
    for rows in (np.flatnonzero(table.tool == tool) for tool in spaced(tools, most_rows // 2)):
        measured = rows[np.isfinite(table.wear_um[rows])]
        chosen.append(
            spaced(rows[np.isfinite(table.filled_um[rows])] if between or len(measured) < 2 else measured, most)
        )
    at, columns = np.concatenate(chosen), ("prior", *table.named("level:"), *table.named("rise:"))
    slope, relevance = table.followed.slope, table.followed.relevance
    return Design(columns, table.select(columns)[at], np.sqrt(table.filled_um[at]), table.tool[at], slope, relevance)
