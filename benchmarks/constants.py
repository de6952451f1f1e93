"""Halves and doubles each tuned constant of the model of wear, with each tool held out in turn.

python -m benchmarks.constants DATASET... [--only TEXT]

First it prints each set's error with the members' odds and the power of the weights chosen on the other sets. Then, for
each constant, how far each figure moves in percent: on average, and on the set where it moves most; and the same of the
error with that constant chosen on the other sets. To save four fifths of the time, a constant of the members is tried
under the weights and widths that its usual value gave.
"""

import argparse
import importlib
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.accuracy import PARAMS
from toolwear.assessment.outlook import HIGH, LOW, outlook_of
from toolwear.assessment.tracking import after_pass, after_reading
from toolwear.process import Process
from toolwear_training.fitting.estimator import (
    BLIND_MEMBERS,
    Fitted,
    fit_estimator,
    fit_members,
    model_of,
    served,
    trial_of,
)
from toolwear_training.fitting.folds import splits
from toolwear_training.fitting.records import records_of
from toolwear_training.fitting.training_range import fit_training_range, sound_life
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.pipeline.params import overridden

FITTING = "toolwear_training.fitting"
RECALIBRATED = (f"{FITTING}.calibration", f"{FITTING}.growth", "toolwear.assessment.outlook")
REFITTED = (
    "toolwear.models.inputs",
    *(f"{FITTING}.{name}" for name in ("curve", "inputs", "ridge")),
    *(f"{FITTING}.members.{name}" for name in ("design", "power_law", "linear", "mixed", "kernel", "inverse", "trees")),
)
UNTUNED = {
    "BASE_SETS",
    "MOST_PASSES",
    "LOW",
    "MEDIAN",
    "HIGH",
    "LOGISTIC_90",
    "USUAL_RANGE",
    "KNOTS",
    "FORECAST_WEIGHTS",
    "SPEED_EXPONENTS",
}
"""Definitions, and shares that can't be doubled."""
FACTORS = (1, 0.5, 2)
FIGURES = ("MAE", "interval now", "interval ahead", "interval after a reading")
QUICK = PARAMS | {
    "forecaster": None,
    "served": [name for name in PARAMS["served"] if "also_reads" not in PARAMS["members"][name]],
}


@dataclass(frozen=True)
class Fold:
    process: Process
    training: list
    held_out: list
    fitted: Fitted


def folds_of(folder):
    process, lives = load_lives([folder], ())
    usual = fit_training_range(lives)
    records = [each for each in records_of([sound_life(process, life, usual) for life in lives]) if each.measured]
    return [Fold(process, *parts, fit_members(process, parts[0], QUICK)) for parts in splits(records, len(records))]


def figures_of(folds, estimators):
    errors = [[] for _ in FIGURES]
    for fold, estimator in zip(folds, estimators, strict=True):
        for record in fold.held_out:
            trial = trial_of(model_of(fold.process, estimator), record)
            for pooled, own in zip(errors, errors_of(estimator, trial), strict=True):
                pooled += own
    return [np.mean(each) for each in errors]


def errors_of(estimator, trial):
    """At each measured pass: the error, and the interval's score for it, for the last one, and after the middle one."""
    last, middle = trial.labelled[-1], trial.labelled[len(trial.labelled) // 2]
    curve, calibration, plain, read = trial.curve, estimator.calibration, None, None
    errors, now, ahead, after = [], [], [], []
    for at, (sensed, passes) in enumerate(zip(trial.sensed, np.diff(trial.number, prepend=0).tolist(), strict=True)):
        plain = after_pass(curve, calibration, plain, sensed, passes)
        read = read and after_pass(curve, calibration, read, sensed, passes)
        if np.isnan(wear_um := float(trial.labels_um[at])):
            continue
        outlook = outlook_of(estimator, plain)
        errors.append(abs(plain.wear_um - wear_um))
        now.append(interval_score(outlook, wear_um))
        ahead.append(interval_score(outlook, trial.labels_um[last], int(trial.number[last] - trial.number[at])))
        if read:
            after.append(interval_score(outlook_of(estimator, read), wear_um))
        elif at == middle:
            read = after_reading(calibration, plain, wear_um)
    return errors, now, ahead, after


def interval_score(outlook, wear_um, passes=0):
    """Winkler's: the width, plus twenty times the distance by which the wear lies outside."""
    low_um, high_um = outlook.quantile_um(LOW, passes), outlook.quantile_um(HIGH, passes)
    return high_um - low_um + max(low_um - wear_um, wear_um - high_um, 0) / LOW


def tried(module, folds, usual):
    """The figures of one set under the module's constants as they are now."""
    if module.__name__ in RECALIBRATED:
        return figures_of(folds, [served(fold.fitted, QUICK) for fold in folds])
    refits = (fit_estimator(fold.process, fold.training, QUICK, None) for fold in folds)
    return figures_of(
        folds, [replace(new, calibration=old.calibration) for new, old in zip(refits, usual, strict=True)]
    )


def print_choices(names, sets):
    """The rivals are the default odds, and those with one member's changed by a factor, each at three powers."""
    sensing = [each for each in QUICK["served"] if each not in BLIND_MEMBERS]
    rivals = list(product((4.0, 6.0, 8.0), [(sensing[0], 1), *product(sensing, (0.001, 0.5, 2))]))
    errors_um = []
    for power, (member, factor) in rivals:
        params = overridden(QUICK, {"members": {member: {"odds": factor * QUICK["members"][member].get("odds", 1)}}})
        with patch(f"{FITTING}.calibration.WEIGHT_POWER", power):
            errors_um.append([figures_of(folds, [served(f.fitted, params) for f in folds])[0] for folds, _ in sets])
    for at, (name, chosen) in enumerate(zip(names, chosen_without_each(np.log(errors_um)), strict=True)):
        power, (member, factor) = rivals[chosen]
        print(f"{name}: {errors_um[chosen][at]:.1f} µm, at the power {power}, with {member}'s odds times {factor}")


def chosen_without_each(log_errors):
    """From shape (rivals, sets): for each set, the rival that does best on the others."""
    return (log_errors.sum(axis=1, keepdims=True) - log_errors).argmin(axis=0)


def constants():
    for module in map(importlib.import_module, (*RECALIBRATED, *REFITTED)):
        for name, value in list(vars(module).items()):
            if name.isupper() and name[0] != "_" and name not in UNTUNED and isinstance(value, int | float | tuple):
                yield module, name, value


def times(value, factor):
    if isinstance(value, tuple):
        return tuple(times(each, factor) for each in value)
    return max(round(value * factor), 1) if isinstance(value, int) else value * factor


def shown(changes):
    """`changes` are log ratios, one for each set."""
    return f"{100 * np.expm1(changes.mean()):+.1f} ({100 * np.expm1(changes[np.abs(changes).argmax()]):+.1f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--only", default="", help="only constants whose module or name holds this")
    arguments = parser.parse_args()
    sets = [(folds, [served(fold.fitted, QUICK) for fold in folds]) for folds in map(folds_of, arguments.datasets)]
    print_choices([folder.name for folder in arguments.datasets], sets)
    usual = np.log([figures_of(*each) for each in sets])
    print("| Constant | Times | " + " | ".join(FIGURES) + " | MAE, chosen on the other sets |\n" + "|---" * 7 + "|")
    for module, name, value in constants():
        if arguments.only not in (label := f"{module.__name__.removeprefix(FITTING + '.')}.{name}"):
            continue
        changes = [np.zeros_like(usual)]
        for factor in FACTORS[1:]:
            with patch.object(module, name, times(value, factor)):
                changes.append(np.log([tried(module, *each) for each in sets]) - usual)
        errors = np.array(changes)[:, :, 0]
        chosen = errors[chosen_without_each(errors), np.arange(len(sets))]
        for factor, change in zip(FACTORS[1:], changes[1:], strict=True):
            print(f"| {label} | {factor} | " + " | ".join(map(shown, (*change.T, chosen))) + " |", flush=True)


if __name__ == "__main__":
    main()
