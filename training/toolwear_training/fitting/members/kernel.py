"""Kernel ridge regression of the root of the wear on the life curve, the settings and the sensors.

    k(x, z) = 1 + trend * x . z + exp(-|x - z| ** 2 / (2 * length ** 2))

The line extrapolates, and the Gaussian follows sensors that saturate or take off. The noise has a part that all rows of
a tool share. The fit is averaged over penalties by its error on tools left out in turn.
"""

from collections.abc import Sequence

import numpy as np

from toolwear.models.member import Floats, Member
from toolwear.models.members.trend import gaussian_kernel
from toolwear_training.fitting.inputs import USUAL_RANGE
from toolwear_training.fitting.members.design import design_of, stretch_to
from toolwear_training.fitting.options import Positive
from toolwear_training.fitting.records import spaced
from toolwear_training.fitting.ridge import likelihood_weights
from toolwear_training.fitting.table import Table, input_columns

PENALTIES = (0.02, 0.06, 0.2)
"""The variance of the noise in the mean of a tool's rows."""
TOOL_NOISE = 15.0
"""The variance of the noise that a tool's rows share, over that. So large, it leaves each tool an offset of its own."""
SETTINGS_VARIANCE = 0.3
"""Of all settings together, against 1 for the prior, which holds most of their effect already."""
SHARPNESS = 2.0
"""Distances are ruled by whatever varies, so relevance is raised to this power again."""
MOST_FURTHER_COLUMNS = 24
"""Of `also_reads`. Neighbouring scales of a wavelet set say nearly the same."""


def fit(
    table: Table, *, length: Positive = 3.0, trend: float = 0.3, curve: bool = True, also_reads: str | None = None
) -> Member | None:
    """Without `curve` it leans on no life curve: it reads the log of the age for the prior, and fits the wear itself.

    `also_reads` names a further feature set, such as `cwt`, which counts as much as the levels do.
    """
    design = design_of(table, passes_a_tool=20, most_rows=600, interpolated=True)
    further = spaced(np.array(input_columns(table, also_reads or [], settings=False)), MOST_FURTHER_COLUMNS).tolist()
    if design is None or (also_reads and not further):
        return None
    settings = table.named("mean_setting:")
    columns = ("prior" if curve else "log_age", *design.columns[1:], *settings, *further)
    power = 2.0 if curve else 1.0
    target = table.filled_um[design.at] ** (1 / power)
    rows = table.select(columns)[design.at]
    # Nothing else bounds a raw feature, and one wild value would carry the line anywhere.
    is_raw = np.isin(columns, further)
    low, high = np.where(is_raw, np.quantile(rows, USUAL_RANGE, axis=0), [[-np.inf], [np.inf]])
    rows = rows.clip(low, high)

    relevance = design.relevance**SHARPNESS / (design.relevance**SHARPNESS).sum()
    variances = [[1.0], relevance, relevance, _shared(SETTINGS_VARIANCE, settings), _shared(1.0, further)]
    stretch, centre = stretch_to(rows, np.concatenate(variances)), rows.mean(axis=0)
    points, support = (rows - centre) * stretch, rows * stretch / length
    kernel = 1 + trend * points @ points.T + gaussian_kernel(support, support)
    duals = _averaged_duals(kernel, target - target.mean(), design.tools)

    slopes = trend * stretch * (points.T @ duals)
    intercept = np.array([target.mean() + duals.sum() - centre @ slopes])
    arrays = {"slopes": slopes, "intercept": intercept, "stretch": stretch / length, "support": support, "duals": duals}
    arrays["power"] = np.array([power])
    return Member("trend", columns, arrays | ({"low": low, "high": high} if further else {}))


def held_out_errors(precision: Floats, duals: Floats, tools: Sequence[np.ndarray]) -> Floats:
    """Each row's error had its tool been left out: its block of `precision`, the covariance's inverse, undoes the fit.

    It is the leave-one-out identity of Rasmussen and Williams (Gaussian Processes for Machine Learning), by blocks.
    """
    return np.concatenate([np.linalg.solve(precision[np.ix_(at, at)], duals[at]) for at in tools])


def _averaged_duals(kernel: Floats, target: Floats, tools: Sequence[np.ndarray]) -> Floats:
    noise = len(target) / len(tools) * np.eye(len(target))
    for at in tools:
        noise[np.ix_(at, at)] += TOOL_NOISE
    fits, errors = [], []
    for penalty in PENALTIES:
        precision = np.asarray(np.linalg.inv(kernel + penalty * noise), float)
        fits.append(precision @ target)
        errors.append(np.square(held_out_errors(precision, fits[-1], tools)).sum())
    return likelihood_weights(errors, effective_count=len(tools)) @ fits


def _shared(variance: float, columns: Sequence[str]) -> Floats:
    return np.full(len(columns), variance / max(len(columns), 1))
