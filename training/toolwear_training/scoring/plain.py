"""Two baselines that anybody could write in a few lines. A model that doesn't beat them has learned nothing."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from toolwear.models.clock import Clock, count_age
from toolwear.models.inputs import log_age
from toolwear.models.member import runner_on
from toolwear.process import Process
from toolwear_training.fitting.clock import fit_clock
from toolwear_training.fitting.members import median, power_law
from toolwear_training.fitting.records import Record
from toolwear_training.fitting.table import Table


def plain_estimates(process: Process, training: Sequence[Record], held_out: Sequence[Record]) -> pd.DataFrame:
    """A row a held-out pass: `tool`, `pass`, `measured_um`, and each of `PLAIN_BASELINES` in µm.

    Each is the member of that name, on its own.
    """
    clock = fit_clock(process, training)
    known, unknown = _table(process, clock, training), _table(process, clock, held_out)
    estimates = {
        "tool": np.array([record.life.tool for record in held_out])[unknown.tool],
        "pass": unknown.number,
        "measured_um": unknown.wear_um,
        "median": runner_on(median.fit(known), known.columns)(unknown.rows, None)[0][:, 0],
        "power_law": runner_on(power_law.fit(known), known.columns)(unknown.rows, None)[0][:, 0],
    }
    return pd.DataFrame(estimates)


def _table(process: Process, clock: Clock, records: Sequence[Record]) -> Table:
    ages = [count_age(clock, None, record.matrix.passes) for record in records]
    columns = ("log_age", *(f"mean_{setting.column}" for setting in clock.settings))
    rows = [np.column_stack([log_age(clock, each.age), each.mean_settings]) for each in ages]
    return Table.of(process, records, columns, np.concatenate(rows))
