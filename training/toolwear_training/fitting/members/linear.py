"""Ridge regression of what the life curve misses on what the sensors show beyond it."""

from toolwear.models.member import Member
from toolwear_training.fitting.members.design import design_of
from toolwear_training.fitting.ridge import ridge
from toolwear_training.fitting.table import Table


def fit(table: Table) -> Member | None:
    design = design_of(table, passes_a_tool=12, most_rows=6000, interpolated=False)
    if design is None:
        return None
    matrix = design.to_departures()
    departures, missed = (design.rows - design.rows.mean(axis=0)) @ matrix, design.root - design.rows[:, 0]
    fitted = ridge(departures, missed, design.tool)
    return design.corrected_prior(matrix @ fitted[1:], fitted[0])
