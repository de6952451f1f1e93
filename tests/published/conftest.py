import numpy as np
import pytest

from toolwear.process import Process
from toolwear_training.fitting.table import Table

COLUMNS = ("age", "prior", "setting:feed", "raw:statistics/x/mean", "raw:statistics/x/std", "rise:statistics/x/mean")


def _table(seed=0, *, tools=6, fastest=1.5):
    """Tools that wear at different rates. The mean of channel x shows the wear; its spread is noise."""
    random = np.random.default_rng(seed)
    lengths = random.integers(14, 22, tools)
    tool = np.repeat(np.arange(tools), lengths)
    number = np.concatenate([np.arange(1, length + 1) for length in lengths])
    wear_um = 20 * number * np.linspace(fastest / 2.5, fastest, tools)[tool]
    mean = wear_um / 100 + random.normal(0, 0.03, len(tool))
    rows = np.column_stack([number, np.sqrt(21 * number), np.ones(len(tool)), 5 + mean, random.random(len(tool)), mean])
    return Table(Process(300, 100, channels=("x",)), COLUMNS, rows, tool, number, wear_um, wear_um)


@pytest.fixture(scope="session")
def make_table():
    return _table
