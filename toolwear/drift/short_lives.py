"""Edges that reach the limit far sooner than those of training did at the same settings, as in a harder material."""

import math
from collections.abc import Iterator

import numpy as np

from toolwear.drift.reference import Reference
from toolwear.drift.verdict import Shift
from toolwear.drift.window import LATEST_EDGES, Window
from toolwear.models.clock import count_age
from toolwear.models.settings import unfamiliar
from toolwear.passes import Pass

EARLY_SHARE = 0.7
"""Of the usual age. The estimate lags behind a fast edge, so one with half the usual life shows at about 0.6."""
MOST_PRODUCT = 0.36
"""Of the shares of early edges in a row: two at 0.6, or three at 0.7. One edge alone is never drift."""


def short_lives(reference: Reference, limit_um: float, window: Window) -> Shift | None:
    """A finding if the latest edges whose fate is known were all early."""
    early: list[tuple[float, float]] = []
    for age, usual_age in _ages_at_limit(reference, limit_um, window):
        if age >= EARLY_SHARE * usual_age or len(early) == LATEST_EDGES:
            break
        early.append((age, usual_age))
    product = math.prod(age / usual_age for age, usual_age in early)
    if len(early) < 2 or product > MOST_PRODUCT:
        return None
    observed, expected = (float(f"{sum(ages) / len(ages):.3g}") for ages in zip(*early, strict=True))
    unit = "s" if reference.conditions.clock.in_seconds else "passes"
    return Shift(
        machine=window.machine,
        channel="life",
        quantity="age_at_limit",
        direction="down",
        observed=observed,
        expected=expected,
        score=round(math.log(max(product, 1e-9)) / math.log(MOST_PRODUCT), 3),
        message=f"The last {len(early)} edges reached the limit after {observed:g} {unit}, where {expected:g} is usual "
        "at these settings.",
    )


def _ages_at_limit(reference: Reference, limit_um: float, window: Window) -> Iterator[tuple[float, float]]:
    """For each edge, the latest first: the age at which it reached the limit, and the usual age for that.

    An edge that is within the limit gives its present age, once that shows that it is not early.
    """
    clock, curve = reference.conditions.clock, reference.curve
    if not curve or not math.isfinite(limit_um):
        return
    edges: dict[str, list[Pass]] = {}
    for each in reversed(window.passes):
        edges.setdefault(each.pass_.tool, []).append(each.pass_)
    for tool, latest_first in edges.items():
        reached = min((each.number for each in latest_first if (tool, each.number) in window.past_limit), default=None)
        passes = [each for each in reversed(latest_first) if reached is None or each.number <= reached]
        if any(unfamiliar(clock.settings, each.settings) for each in passes):
            continue
        ages = count_age(clock, None, passes)
        age, settings = ages.age[-1:], ages.mean_settings[-1:]
        usual_duty = reference.share_at_limit * curve.duty_at(limit_um / curve.level(settings))
        usual_age = (usual_duty.clip(max=curve.longest_duty) / curve.duty(np.ones(1), settings)).item()
        if reached is not None or age.item() >= EARLY_SHARE * usual_age:
            yield age.item(), usual_age
