"""What the regression members share: rows to learn from, and sensors weighted by their relevance."""

from dataclasses import dataclass

import numpy as np

from toolwear.models.member import Floats, Member
from toolwear_training.fitting.table import Table


@dataclass(frozen=True)
class Design:
    columns: tuple[str, ...]
    """`prior`, then the levels, then the rises."""
    at: np.ndarray
    """The rows' places in the table."""
    rows: Floats
    root: Floats
    """Of the wear in µm."""
    tool: np.ndarray
    slope: Floats
    relevance: Floats

    @property
    def tools(self) -> list[np.ndarray]:
        """The rows of each."""
        return [np.flatnonzero(self.tool == each) for each in np.unique(self.tool)]

    def to_departures(self) -> Floats:
        """A matrix that takes rows to the prior, and to what each sensor shows beyond what the prior implies.

        The prior gets a variance of 1, and so do the levels together and the rises together, each by its relevance.
        """
        matrix = np.eye(len(self.columns))
        matrix[0, 1:] = -np.tile(self.slope, 2)
        return matrix * stretch_to(self.rows @ matrix, np.concatenate([[1], self.relevance, self.relevance]))

    def corrected_prior(self, slopes: Floats, at_centre: float) -> Member:
        """The prior, plus a line in the design's columns that has this value at their mean."""
        intercept = np.array([at_centre - self.rows.mean(axis=0) @ slopes])
        return Member("trend", self.columns, {"slopes": slopes + np.eye(len(slopes))[0], "intercept": intercept})


def design_of(table: Table, *, passes_a_tool: int, most_rows: int, interpolated: bool) -> Design | None:
    """None if no sensor is followed. The options are those of `Table.sample`."""
    if not (table.followed and table.followed.names):
        return None
    at = table.sample(passes_a_tool=passes_a_tool, most_rows=most_rows, interpolated=interpolated)
    columns = ("prior", *table.named("level:"), *table.named("rise:"))
    rows, root = table.select(columns)[at], np.sqrt(table.filled_um[at])
    return Design(columns, at, rows, root, table.tool[at], table.followed.slope, table.followed.relevance)


def stretch_to(rows: Floats, variances: Floats) -> Floats:
    """The factors that give each column its variance. A constant column gets 0."""
    deviation = rows.std(axis=0)
    return np.sqrt(variances) / np.where(deviation > 1e-9, deviation, np.inf)
