"""Fitting the life curve, and the clock that it runs on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import least_squares

from toolwear.models.clock import Clock, count_age
from toolwear.models.curve import Curve
from toolwear.models.member import Floats
from toolwear.models.settings import SettingColumn, encode, linearised, word_of
from toolwear.process import Process
from toolwear_training.fitting.records import Record, spaced
from toolwear_training.fitting.ridge import credence

PASSES_A_TOOL = 12
EFFECT_SIZES = (0.4, 0.15, 0.05, 0.01)
"""Prior standard deviations of a setting's effect on the log of tool life, from loose to next to none."""
MOST_WORDS = 20
GROWTH_TOOLS = 30

# Start, run-in, steady and runaway wear, in units of the mean wear; and the log of the run-in's duty.
_USUAL_SHAPE = np.array([0.1, 0.3, 0.5, 0.01, -1.5])
_SHAPE_SPREAD = np.array([1.0, 1.0, 1.0, 0.3, 1.0])
# The curve never stops rising, so every edge reaches its limit.
_LEAST_SHAPE = np.array([0.0, 0.0, 0.05, 0.0, -6.0])
# The misfit that is expected in the root of the wear: of all tools to one curve, and of each to its own.
_ROOT_NOISE, _OWN_ROOT_NOISE = 0.35, 0.1
_SPEED_SPREAD = 0.4


def fit_clock(process: Process, records: Sequence[Record]) -> Clock:
    passes = [pass_ for record in records for pass_ in record.matrix.passes]
    in_seconds = all(pass_.tool_age_s is not None for pass_ in passes) and any(pass_.tool_age_s for pass_ in passes)
    lasts = [record.matrix.passes[-1] for record in records]
    age_a_pass = float(np.mean([(last.tool_age_s or 0) / last.number for last in lasts])) if in_seconds else 1.0
    columns = []
    for name in process.settings:
        values = [pass_.settings[name] for pass_ in passes if name in pass_.settings]
        if values and not any(isinstance(value, str) for value in values):
            numbers = np.array(values, float)
            columns.append(SettingColumn(name, None, numbers.min(), numbers.max(), float(np.median(numbers))))
        elif values:
            words, counts = np.unique([word_of(value) for value in values], return_counts=True)
            common = sorted(np.argsort(-counts, kind="stable")[:MOST_WORDS])
            columns += [SettingColumn(name, str(words[at]), 0.0, 1.0, counts[at] / len(values)) for at in common]
    sampled = [r.matrix.passes[at] for r in records for at in spaced(np.arange(len(r.number)), PASSES_A_TOOL)]
    linear = linearised(columns, np.array([encode(columns, pass_.settings) for pass_ in sampled]))
    scales = np.where(linear.std(axis=0) > 1e-9, linear.std(axis=0), 1e30)
    scaled = zip(columns, linear.mean(axis=0), scales, strict=True)
    return Clock(in_seconds, age_a_pass, tuple(replace(each, centre=at, scale=by) for each, at, by in scaled))


def fit_curve(clock: Clock, records: Sequence[Record]) -> Curve:
    """Least squares on the root of the wear. Settings get as much say as they earn on tools left out in turn."""
    tools, age, settings, wear_um = _measurements(clock, records)
    typical_age, mean_um = float(np.median(age)) or clock.age_a_pass, max(float(wear_um.mean()), 1.0)

    def curve_of(shape: Floats) -> Curve:
        return _shaped(typical_age, shape[5:], shape, mean_um)

    def misfit(shape: Floats, rows: np.ndarray | slice = slice(None)) -> Floats:
        curve = curve_of(shape)
        return _misfit(curve.wear_um(curve.duty(age[rows], settings[rows])), wear_um[rows], mean_um) / _ROOT_NOISE

    def solve(start: Floats, size: float) -> tuple[Floats, float]:
        """The shape, and its squared error on tools left out, each by one Gauss-Newton step."""
        solution = least_squares(
            lambda shape: np.concatenate([misfit(shape), (shape[:5] - _USUAL_SHAPE) / _SHAPE_SPREAD, shape[5:] / size]),
            start,
            bounds=(_least(start), np.inf),
            ftol=1e-4,
        )
        slopes = solution.jac * (solution.active_mask == 0)
        curvature, error = slopes.T @ slopes + 1e-3 * np.eye(len(start)), 0.0
        for rows in (np.flatnonzero(tools == tool) for tool in range(len(records))):
            own = slopes[rows]
            without = solution.x + np.linalg.solve(curvature - own.T @ own, own.T @ solution.fun[rows]).clip(-3, 3)
            error += float(np.square(misfit(without, rows)).sum())
        return solution.x, error

    shape, size = np.concatenate([_USUAL_SHAPE, np.zeros(settings.shape[1])]), EFFECT_SIZES[0]
    if settings.shape[1]:
        errors = []
        for each in EFFECT_SIZES:
            shape, error = solve(shape, each)
            errors.append(error)
        size = float(np.exp(credence(errors, len(records)) @ np.log(EFFECT_SIZES)))
    curve = curve_of(solve(shape, size)[0])
    return replace(curve, longest_duty=max(float(curve.duty(age, settings).max()), 1.0))


def fit_growth_curve(clock: Clock, curve: Curve, records: Sequence[Record]) -> Curve:
    """The life curve's shape again, with each tool free to run through it at a speed of its own."""
    sample = [records[at] for at in spaced(np.arange(len(records)), GROWTH_TOOLS)]
    tools, age, settings, wear_um = _measurements(clock, sample)
    duty, mean_um = curve.duty(age, settings), max(float(wear_um.mean()), 1.0)

    def residuals(shape: Floats) -> Floats:
        fitted_um = _shaped(curve.typical_age, curve.effects, shape, mean_um).wear_um(duty * np.exp(shape[5:][tools]))
        misfit = _misfit(fitted_um, wear_um, mean_um) / _OWN_ROOT_NOISE
        return np.concatenate([misfit, (shape[:5] - _USUAL_SHAPE) / _SHAPE_SPREAD, shape[5:] / _SPEED_SPREAD])

    start = np.concatenate([_USUAL_SHAPE, np.zeros(len(sample))])
    shape = least_squares(residuals, start, bounds=(_least(start), np.inf), ftol=1e-4).x
    longest_duty = float((duty * np.exp(shape[5:][tools])).max())
    return replace(_shaped(curve.typical_age, curve.effects, shape, mean_um), longest_duty=longest_duty)


def _measurements(clock: Clock, records: Sequence[Record]) -> list[np.ndarray]:
    """The tool, age, mean settings and wear of a few passes of each tool."""
    parts = []
    for tool, record in enumerate(records):
        ages = count_age(clock, None, record.matrix.passes)
        labels_um = record.labels_um if np.isfinite(record.labels_um).sum() > 1 else record.filled_um
        at = spaced(np.flatnonzero(np.isfinite(labels_um)), PASSES_A_TOOL)
        parts.append((np.full(len(at), tool), ages.age[at], ages.mean_settings[at], labels_um[at]))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _shaped(typical_age: float, effects: Floats, shape: Floats, mean_um: float) -> Curve:
    start, run_in, steady, runaway = (mean_um * np.maximum(shape[:4], _LEAST_SHAPE[:4])).tolist()
    return Curve(typical_age, effects, start, run_in, float(np.exp(shape[4])), steady, runaway, 1e30)


def _misfit(fitted_um: Floats, wear_um: Floats, mean_um: float) -> Floats:
    return np.sqrt(fitted_um / mean_um + 1e-3) - np.sqrt(wear_um / mean_um + 1e-3)


def _least(shape: Floats) -> Floats:
    return np.concatenate([_LEAST_SHAPE, np.full(len(shape) - 5, -np.inf)])
