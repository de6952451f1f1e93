"""Survival analysis of lives that are known only to lie between two ages."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.special import expit, softmax

from toolwear.models.lives import Regression
from toolwear.models.member import Floats

LEAST_ENDED = 2
"""One life says nothing of how lives scatter."""
USUAL_SCALE = 0.12
"""The prior median of the logistic scale: lives at equal settings scatter by about 22%."""
SCALE_DOUBT = 0.8
"""The prior standard deviation of its log. Plants differ by a factor of five either way."""
LEAST_SCALE, MOST_SCALE = 0.005, 1.5
EFFECT_SIZES = (0.02, 0.07, 0.2, 0.5, 1.0)
"""Equally likely prior standard deviations of a standardised setting's effect on the log of life."""
LARGE_EFFECT, LEAN = 0.2, -0.5
"""From that size on, the prior mean of an amount's effect is `LEAN` times the size: the amounts that matter much to a
life are speeds, feeds and depths, and more of them shortens it."""
LEVEL_DOUBT = 3.0
"""The prior standard deviation of the log of life itself: next to no knowledge."""
TAIL_A_DOUBT = 0.75
"""Matches the 95th percentile of a logistic whose log scale is normal, for each standard deviation of that."""
SKEWS = np.linspace(0.01, 0.61, 7)
"""Equally likely tails of the lives themselves. Log-normal lives have none, and Weibull lives about 0.4."""
WEIBULL_SHAPE = 5.0
"""Of the lives below the shortest that was seen and above the longest, for a plain count."""

_SCALES = 12
_LEAST_PLAUSIBLE = 1e-3
"""As a share of the likeliest scale's weight."""
_NEWTON_STEPS, _HALVINGS = 40, 12
_MOST_TURNS, _SETTLED = 10, 0.1
"""Mixed work has settled when no life moves by more than that share of the scale."""


@dataclass(frozen=True)
class Spans:
    """For each edge, the ages between which its life ended."""

    low: Floats
    high: Floats
    """Infinite for a censored edge."""

    @property
    def middle(self) -> Floats:
        """The median life within each span, if endings grow as `WEIBULL_SHAPE` says. If censored, the age it reached.

        In a narrow span that is the midpoint. An edge that was only found worn on removal probably ended late in it.
        """
        high = np.where(np.isfinite(self.high), self.high, self.low)
        return high * ((1 + (self.low / high) ** WEIBULL_SHAPE) / 2) ** (1 / WEIBULL_SHAPE)


@dataclass(frozen=True)
class Group:
    """Terms whose effects share a prior: normal, with a standard deviation that is itself learned."""

    columns: Sequence[int]
    sizes: Sequence[float]
    """Equally likely values of that standard deviation."""


Mixing = Callable[[Floats], tuple[Floats, Floats]]
"""For some effects: each edge's mean terms, and by how much the log of its life would be longer at those."""


def fit_regression(
    spans: Spans, terms: Floats, amounts: Sequence[int] = (), pools: Sequence[Group] = (), mixing: Mixing | None = None
) -> Regression:
    """Bayesian log-logistic regression, with interval censoring.

    `terms` has a row an edge, and `amounts` are the places of its columns that are numbers, not words. `pools` are the
    random effects. All other columns are one group, that of the settings.

    An edge's likelihood is `F(high) - F(low)`, where `F(t) = expit((log t - coefficients . x) / scale)`. For each pair
    of scale and effect size on a grid, the coefficients are integrated out by Laplace's method. The answer is the mean
    over the grid, weighted by the posterior. Maximum likelihood would explain a few tools' lives wholly by their
    settings, and be sure of it. With many tools the two agree.

    The groups take turns on the grid, each while the others keep the root mean square of their posterior size. The
    log of the life of an edge with mixed work is not linear in the effects. So `mixing` linearises it anew after each
    turn, until it has settled: Gauss and Newton's method.
    """
    level, shift = float(np.median(np.log(spans.middle))), np.zeros(len(terms))
    with np.errstate(divide="ignore"):
        bounds = np.log([spans.low, spans.high]) - level
    groups = _learned_groups(terms, pools)
    places = np.arange(-1, terms.shape[1])
    sizes = np.where(places < 0, LEVEL_DOUBT, EFFECT_SIZES[0])
    for group in (*groups, *pools):
        sizes[np.isin(places, group.columns)] = math.sqrt(np.mean(np.square(group.sizes)))
    # Lives are known only to a pass. No scatter well below that can be told, and Laplace's method would fail there.
    least = float(np.clip(np.diff(bounds, axis=0).min() / 4, LEAST_SCALE, USUAL_SCALE))
    scales, mean = np.geomspace(least, MOST_SCALE, _SCALES), np.zeros(len(places))
    for turn, group in zip(range(_MOST_TURNS), cycle(groups)):
        scale, size = (each.ravel() for each in np.meshgrid(scales, group.sizes))
        doubts = np.where(np.isin(places, group.columns), size[:, None], sizes)
        usual = np.where(np.isin(places, amounts) & (doubts >= LARGE_EFFECT), LEAN * doubts, 0)
        design = np.column_stack([np.ones(len(terms)), terms])
        modes, covariances, log_evidence = _laplace(bounds + shift, design, scale, usual, 1 / doubts**2, mean)
        weights = softmax(log_evidence - (np.log(scale / USUAL_SCALE) / SCALE_DOUBT) ** 2 / 2)
        mean, sizes, before = weights @ modes, np.sqrt(weights @ doubts**2), shift
        terms, shift = mixing(mean[1:]) if mixing else (terms, shift)
        if turn >= len(groups) and np.abs(shift - before).max() < _SETTLED * (weights @ scale):
            break
        # The next grid covers only the scales that this one found plausible.
        plausible, step = scale[weights > _LEAST_PLAUSIBLE * weights.max()], scales[1] / scales[0]
        scales = np.geomspace(max(plausible.min() / step, least), plausible.max() * step, _SCALES)
    between = modes - mean
    covariance = np.einsum("g,gij->ij", weights, covariances + between[:, :, None] * between[:, None, :])
    log_scale = float(weights @ np.log(scale))
    skew = _skew((bounds + before - design @ mean) / math.exp(log_scale))
    mean[0] += level
    scale_doubt = math.sqrt(weights @ (np.log(scale) - log_scale) ** 2)
    # The coefficients' doubt grows with the scale, and the tail accounts for that already.
    covariance *= math.exp(2 * log_scale) / (weights @ scale**2)
    return Regression(mean, covariance, math.exp(log_scale), max(TAIL_A_DOUBT * scale_doubt, skew))


def interval_log_likelihood(low: Floats, high: Floats) -> Floats:
    """`log(expit(high) - expit(low))`, in a form that is exact far out in either tail."""
    return np.log(-np.expm1(low - high)) - np.logaddexp(0, -high) - np.logaddexp(0, low)


def count_ages(spans: Spans, risks: Floats) -> Floats:
    """For each risk, the age that a new edge fails to reach with that chance. At least one edge must have ended.

    This is the Kaplan-Meier estimate with one more edge at risk throughout (Herd-Johnson plotting positions), so that
    the k-th shortest of n complete lives stands at k / (n + 1), which is the chance that the next life is shorter.
    Between the lives it is interpolated on Weibull paper, and beyond them it follows `WEIBULL_SHAPE`: a safety factor.
    """
    ages, ended = spans.middle, np.isfinite(spans.high)
    order = np.lexsort((~ended, ages))
    at_risk = np.arange(len(ages), 0, -1)[ended[order]]
    paper = np.log(-np.cumsum(np.log(at_risk / (at_risk + 1))))
    wanted = np.log(-np.log1p(-risks))
    beyond = wanted - wanted.clip(paper[0], paper[-1])
    # Past the last that ended, the count starts from the longest that any edge lasted.
    log_ages = np.interp(wanted, paper, np.log(ages[order][ended[order]]), right=np.log(ages.max()))
    return np.exp(log_ages + beyond / WEIBULL_SHAPE)


def _skew(residuals: Floats) -> float:
    """The posterior mean among `SKEWS`, from each edge's interval in scales. Some lives have a long short tail."""
    skews = SKEWS[:, None, None]
    logits = np.maximum(np.arcsinh(skews * residuals) / skews, residuals)
    return float(softmax(interval_log_likelihood(logits[:, 0], logits[:, 1]).sum(axis=1)) @ SKEWS)


def _learned_groups(terms: Floats, pools: Sequence[Group]) -> list[Group]:
    """Those whose terms vary, since lives tell nothing of the others' size. There is always one."""
    settings = sorted(set(range(terms.shape[1])).difference(*(pool.columns for pool in pools)))
    groups = [group for group in (Group(settings, EFFECT_SIZES), *pools) if not np.allclose(terms[:, group.columns], 0)]
    return groups or [Group([], EFFECT_SIZES[:1])]


def _laplace(
    bounds: Floats, design: Floats, scale: Floats, usual: Floats, precision: Floats, start: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each point of the grid: the coefficients' posterior mode and covariance, and the log of the evidence.

    Their prior is normal, about `usual` and with that `precision`.
    """

    def logits(coefficients: Floats) -> Floats:
        return (bounds[:, None, :] - coefficients @ design.T) / scale[:, None]

    def log_posterior(coefficients: Floats) -> Floats:
        prior = (precision * (coefficients - usual) ** 2).sum(axis=1) / 2
        return interval_log_likelihood(*logits(coefficients)).sum(axis=1) - prior

    mode = np.tile(start, (len(scale), 1))
    height = log_posterior(mode)
    for _ in range(_NEWTON_STEPS):
        below = expit(logits(mode))
        gradient = (below.sum(axis=0) - 1) / scale[:, None] @ design - precision * (mode - usual)
        curvature = (below * (1 - below)).sum(axis=0) / scale[:, None] ** 2
        hessian = (design.T * curvature[:, None, :]) @ design + precision[:, :, None] * np.eye(design.shape[1])
        step = np.linalg.solve(hessian, gradient[:, :, None])[:, :, 0]
        # Far from its mode a logistic is flat, and Newton's step too long. No step may change a life over e times.
        step /= np.abs(step).max(axis=1, keepdims=True).clip(1)
        for _ in range(_HALVINGS):
            reached = log_posterior(mode + step)
            if not (worse := reached < height - 1e-9).any():
                break
            step[worse] /= 2
        mode, gain, height = mode + step, reached - height, reached
        if math.isclose(np.abs(gain).max(), 0, abs_tol=1e-3):
            break
    return mode, np.linalg.inv(hessian), height + (np.log(precision).sum(axis=1) - np.linalg.slogdet(hessian)[1]) / 2
