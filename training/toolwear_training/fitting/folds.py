"""Splitting by whole tools, and turning a split into tables. Nothing of a held-out tool shapes its training table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from toolwear.models.inputs import Inputs, rows_of
from toolwear.models.screen import Screen, screened
from toolwear.process import Process
from toolwear_training.fitting.curve import fit_clock, fit_curve
from toolwear_training.fitting.inputs import fit_inputs, fit_screen
from toolwear_training.fitting.records import Record, records_of
from toolwear_training.fitting.table import Table
from toolwear_training.life import Life


@dataclass(frozen=True)
class Fold:
    train: Table
    test: Table
    training: tuple[Life, ...]
    held_out: tuple[Life, ...]


def splits(records: Sequence[Record], groups: int) -> list[tuple[list[Record], list[Record]]]:
    """Training and held-out tools. Tools of equal settings are dealt to different groups; wear plays no part."""
    order = sorted(range(len(records)), key=lambda at: repr(sorted(records[at].matrix.passes[0].settings.items())))
    hands = [set(order[start::groups]) for start in range(min(groups, len(records)))]
    return [
        ([each for at, each in enumerate(records) if at not in hand], [records[at] for at in sorted(hand)])
        for hand in hands
    ]


def prepare(process: Process, training: Sequence[Record]) -> tuple[Screen, Inputs]:
    screen, clock = fit_screen(process, training), fit_clock(process, training)
    sound = [replace(record, matrix=screened(process, screen, record.matrix)) for record in training]
    return screen, fit_inputs(clock, fit_curve(clock, sound), sound)


def table_of(process: Process, screen: Screen, inputs: Inputs, records: Sequence[Record]) -> Table:
    rows = [rows_of(inputs, None, screened(process, screen, record.matrix))[0].values for record in records]
    return Table(
        process,
        inputs.columns,
        np.concatenate(rows),
        np.repeat(np.arange(len(records)), [len(record.number) for record in records]),
        np.concatenate([record.number for record in records]),
        np.concatenate([record.wear_um for record in records]),
        np.concatenate([record.filled_um for record in records]),
        inputs.followed,
    )


def outer_tables(process: Process, lives: Sequence[Life], groups: int) -> list[Fold]:
    """Over the measured tools."""
    folds = []
    for parts in splits([record for record in records_of(lives) if record.measured], groups):
        screen, inputs = prepare(process, parts[0])
        train, test = (table_of(process, screen, inputs, part) for part in parts)
        training, held_out = (tuple(record.life for record in part) for part in parts)
        folds.append(Fold(train, test, training, held_out))
    return folds
