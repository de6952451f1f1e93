"""Fitting the life curve: least squares on the root of the wear, with a Gaussian prior on every parameter.

The root makes small and large wears err about alike. Wear is in units of its mean, so the priors suit any process.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import OptimizeResult, least_squares

from toolwear.models.clock import Ages
from toolwear.models.curve import Curve
from toolwear.models.member import Floats
from toolwear_training.fitting.records import Record, spaced
from toolwear_training.fitting.ridge import likelihood_weights

PASSES_A_TOOL = 12
"""More say little more of a tool's course, and would let a long record outvote the others."""
EFFECT_SPREADS = (0.4, 0.15, 0.05, 0.01)
"""Prior standard deviations of a setting's effect on the log of the speed, from loose to next to none."""
LEVEL_SHARE, PAIR_SHARE = 0.5, 0.15
"""The same for its effect on the level, and for the effect of two settings together, as shares of that."""
MOST_PAIRED_COLUMNS = 8
"""With more, there are far more pairs than any plant has tools."""
ROOT_NOISE, OWN_ROOT_NOISE = 0.35, 0.05
"""The misfit that is expected in the root of the wear: of all tools to one curve, and of each at its own speed."""
LEAST_NOISE_SHARE = 0.1
"""Of `ROOT_NOISE`, however well the curve fits."""
SPEED_SPREAD = 0.4
"""The prior standard deviation of the log of a tool's own speed."""
GROWTH_TOOLS = 30
"""Each adds a parameter to the growth curve's fit, and more would only slow it."""

# The shape: start, run-in, steady and runaway wear, and the log of the run-in's duty.
_USUAL_SHAPE = np.array([0.1, 0.3, 0.5, 0.01, -1.5])
_SHAPE_SPREAD = np.array([1.0, 1.0, 1.0, 0.3, 1.0])
# The curve never stops rising, so every edge reaches its limit.
_LEAST_SHAPE = np.array([0.0, 0.0, 0.05, 0.0, -6.0])
_SHAPE = len(_USUAL_SHAPE)
_ROOT_SHIFT = 1e-3
"""Keeps the root's slope finite at no wear."""
_LONGEST_STEP = 3.0


@dataclass(frozen=True)
class _Problem:
    """A row a reading. The parameters are the shape, then effects, which act on each row through two matrices."""

    duty: Floats
    """With no effects."""
    on_speed: Floats
    on_level: Floats
    """Both shape (rows, effects): the logs of speed and level are these times the effects."""
    wear: Floats
    noise: float

    @cached_property
    def root(self) -> Floats:
        return np.sqrt(self.wear + _ROOT_SHIFT)

    def misfit(self, parameters: Floats, rows: np.ndarray | slice = slice(None)) -> Floats:
        effects = parameters[_SHAPE:]
        duty = self.duty[rows] * np.exp(self.on_speed[rows] @ effects)
        fitted = np.exp(self.on_level[rows] @ effects) * _shaped(parameters, 1.0).wear_um(duty)
        return (np.sqrt(fitted + _ROOT_SHIFT) - self.root[rows]) / self.noise

    def jacobian(self, parameters: Floats) -> Floats:
        """Of `misfit`, shape (rows, parameters)."""
        (_, run_in, steady, runaway, log_run_in_duty), effects = parameters[:_SHAPE], parameters[_SHAPE:]
        duty, level = self.duty * np.exp(self.on_speed @ effects), np.exp(self.on_level @ effects)
        run_ins = duty / np.exp(log_run_in_duty)
        terms = np.column_stack([np.ones(len(duty)), -np.expm1(-run_ins), duty, duty**2])
        unscaled = terms @ parameters[: terms.shape[1]]
        by_run_in_speed = run_in * run_ins * np.exp(-run_ins)
        by_speed = by_run_in_speed + steady * duty + 2 * runaway * duty**2
        by_effects = by_speed[:, None] * self.on_speed + unscaled[:, None] * self.on_level
        root_by_unscaled = level / (2 * np.sqrt(level * unscaled + _ROOT_SHIFT))
        return np.column_stack([terms, -by_run_in_speed, by_effects]) * root_by_unscaled[:, None] / self.noise

    def solve(self, effect_spread: float, start: Floats | None = None) -> OptimizeResult:
        """The posterior mode. Its residuals are the rows' misfits, then each parameter's distance from its prior."""
        count = self.on_speed.shape[1]
        usual, spreads = np.append(_USUAL_SHAPE, np.zeros(count)), np.append(_SHAPE_SPREAD, [effect_spread] * count)
        return least_squares(
            lambda parameters: np.concatenate([self.misfit(parameters), (parameters - usual) / spreads]),
            usual if start is None else start,
            lambda parameters: np.concatenate([self.jacobian(parameters), np.diag(1 / spreads)]),
            bounds=(np.append(_LEAST_SHAPE, [-np.inf] * count), np.inf),
            ftol=1e-3,
        )

    def held_out_error(self, solution: OptimizeResult, tool: np.ndarray) -> float:
        """The squared misfit on tools left out in turn, each refit taken as one Gauss-Newton step from the solution."""
        slopes = solution.jac * (solution.active_mask == 0)
        curvature, error = slopes.T @ slopes + 1e-3 * np.eye(len(solution.x)), 0.0
        for rows in np.split(np.arange(len(tool)), np.flatnonzero(np.diff(tool)) + 1):
            own = slopes[rows]
            step = np.linalg.solve(curvature - own.T @ own, own.T @ solution.fun[rows])
            error += float(np.square(self.misfit(solution.x + step.clip(-_LONGEST_STEP, _LONGEST_STEP), rows)).sum())
        return error


@dataclass(frozen=True)
class _Sample:
    """A few readings of each tool."""

    tool: np.ndarray
    age: Floats
    settings: Floats
    wear_um: Floats

    @property
    def mean_um(self) -> float:
        return max(float(self.wear_um.mean()), 1.0)


def fit_curve(records: Sequence[Record], ages: Sequence[Ages]) -> Curve:
    """The settings' effects are shrunk by leave-one-tool-out error. `ages` are those of each record's passes."""
    sample = _sample(records, ages)
    settings, count = sample.settings, sample.settings.shape[1]
    first, second = np.triu_indices(count if count <= MOST_PAIRED_COLUMNS else 0, 1)
    pairs, none = PAIR_SHARE * settings[:, first] * settings[:, second], np.zeros_like(settings)
    typical_age = float(np.median(sample.age)) or float(ages[0].age_a_pass[0])
    problem = _Problem(
        sample.age / typical_age,
        on_speed=np.hstack([settings, none, pairs]),
        on_level=np.hstack([none, LEVEL_SHARE * settings, np.zeros_like(pairs)]),
        wear=sample.wear_um / sample.mean_um,
        noise=ROOT_NOISE,
    )
    parameters = _with_earned_effects(problem, sample.tool)

    effects, level_effects, paired = np.split(parameters[_SHAPE:], [count, 2 * count])
    pair_effects = np.zeros((count, count))
    pair_effects[first, second] = PAIR_SHARE * paired
    curve = replace(
        _shaped(parameters, sample.mean_um),
        typical_age=typical_age,
        effects=effects,
        pair_effects=pair_effects if count else None,
        level_effects=LEVEL_SHARE * level_effects if count else None,
        longest_age=float(sample.age.max()),
    )
    return replace(curve, longest_duty=max(float(curve.duty(sample.age, settings).max()), 1.0))


def fit_growth_curve(curve: Curve, records: Sequence[Record], ages: Sequence[Ages]) -> Curve:
    """The life curve's shape again, with each tool free to run through it at a speed of its own."""
    tools = spaced(np.arange(len(records)), GROWTH_TOOLS)
    sample = _sample([records[at] for at in tools], [ages[at] for at in tools])
    own = np.eye(len(tools))[sample.tool]
    wear = sample.wear_um / curve.level(sample.settings) / sample.mean_um
    problem = _Problem(curve.duty(sample.age, sample.settings), own, np.zeros_like(own), wear, OWN_ROOT_NOISE)
    parameters = problem.solve(SPEED_SPREAD).x
    longest_duty = float((problem.duty * np.exp(own @ parameters[_SHAPE:])).max())
    return replace(_shaped(parameters, sample.mean_um), longest_duty=longest_duty)


def _with_earned_effects(problem: _Problem, tool: np.ndarray) -> Floats:
    """The parameters at the geometric mean of `EFFECT_SPREADS`, weighted by their held-out likelihood."""
    if not problem.on_speed.any():
        return problem.solve(EFFECT_SPREADS[0]).x
    solutions: list[OptimizeResult] = []
    for spread in sorted(EFFECT_SPREADS):
        solutions.append(problem.solve(spread, solutions[-1].x if solutions else None))
    errors = [problem.held_out_error(solution, tool) for solution in solutions]
    weights = likelihood_weights(errors, effective_count=tool.max() + 1)
    spread = float(np.exp(weights @ np.log(sorted(EFFECT_SPREADS))))
    # A tool's rows err together, so all of them are worth about one. Where tools still agree closely, priors give way.
    noise = problem.noise * np.clip(np.sqrt(PASSES_A_TOOL * min(errors) / len(tool)), LEAST_NOISE_SHARE, 1)
    return replace(problem, noise=noise).solve(spread, solutions[int(weights.argmax())].x).x


def _sample(records: Sequence[Record], ages: Sequence[Ages]) -> _Sample:
    parts = []
    for tool, (record, own) in enumerate(zip(records, ages, strict=True)):
        # One reading alone would say nothing of the way there.
        wear_um = record.labels_um if np.isfinite(record.labels_um).sum() > 1 else record.filled_um
        at = spaced(np.flatnonzero(np.isfinite(wear_um)), PASSES_A_TOOL)
        parts.append((np.full(len(at), tool), own.age[at], own.mean_settings[at], wear_um[at]))
    return _Sample(*(np.concatenate(each) for each in zip(*parts, strict=True)))


def _shaped(parameters: Floats, mean_um: float) -> Curve:
    """A curve of that shape in its duty, with no settings and no end to its square."""
    start, run_in, steady, runaway = (mean_um * np.maximum(parameters[:4], _LEAST_SHAPE[:4])).tolist()
    return Curve(1.0, np.empty(0), start, run_in, float(np.exp(parameters[4])), steady, runaway, longest_duty=1e30)
