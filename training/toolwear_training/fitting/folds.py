"""Splitting by whole tools, and turning a split into tables. Nothing of a held-out tool shapes its training table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from toolwear.models.clock import count_age
from toolwear.models.curve import Curve
from toolwear.models.inputs import Inputs, rows_of
from toolwear.models.screen import Screen, screened
from toolwear.process import Process
from toolwear_training.fitting.clock import fit_clock
from toolwear_training.fitting.curve import fit_curve, fit_growth_curve
from toolwear_training.fitting.inputs import fit_inputs
from toolwear_training.fitting.records import Record, records_of
from toolwear_training.fitting.screen import fit_screen
from toolwear_training.fitting.table import Table
from toolwear_training.life import Life


@dataclass(frozen=True)
class Prepared:
    """All that is learned from the training tools before any member is."""

    screen: Screen
    inputs: Inputs
    growth_curve: Curve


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


def prepare(process: Process, training: Sequence[Record], rising_sets: Sequence[str] = ()) -> Prepared:
    screen, clock = fit_screen(process, training), fit_clock(process, training)
    sound = [replace(record, matrix=screened(process, screen, record.matrix)) for record in training]
    ages = [count_age(clock, None, record.matrix.passes) for record in training]
    curve = fit_curve(sound, ages)
    return Prepared(screen, fit_inputs(clock, curve, sound, ages, rising_sets), fit_growth_curve(curve, sound, ages))


def table_of(process: Process, prepared: Prepared, records: Sequence[Record]) -> Table:
    matrices = [screened(process, prepared.screen, record.matrix) for record in records]
    rows = np.concatenate([rows_of(prepared.inputs, None, matrix)[0].values for matrix in matrices])
    return replace(Table.of(process, records, prepared.inputs.columns, rows), followed=prepared.inputs.followed)


def outer_tables(process: Process, lives: Sequence[Life], groups: int, rising_sets: Sequence[str] = ()) -> list[Fold]:
    """Over the measured tools."""
    folds = []
    for parts in splits([record for record in records_of(lives) if record.measured], groups):
        prepared = prepare(process, parts[0], rising_sets)
        train, test = (table_of(process, prepared, part) for part in parts)
        training, held_out = (tuple(record.life for record in part) for part in parts)
        folds.append(Fold(train, test, training, held_out))
    return folds
