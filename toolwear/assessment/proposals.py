"""A better fixed life, from how the latest edges ended. It needs no training. docs/lives.md has the method.

All ages are shares of today's fixed life.
"""

import json
import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import bdtrc, ndtr, softmax

from toolwear.assessment.risk import risk_in_force
from toolwear.models.lives import RISKS
from toolwear.models.member import Floats
from toolwear.process import Process

STEP = 0.1
"""A life is shortened so much at a time, and lengthened so much beyond what edges were seen to reach."""
LEAST_GAIN, MOST_GAIN = 0.05, 0.45
"""A smaller gain is not worth a change. A greater one takes a second trial, since a few edges may all be lucky."""
LEAST_SOUND, LEAST_EARLY = 3, 2
"""Under today's life, so many edges must have been seen sound to lengthen it, or have ended early to shorten it."""
LEAST_GOOD_TO_STEP = 14
"""With no trial, a step up takes so many edges that came out good at today's life, and at least `1 / risk`."""
SURE_TO_SHORTEN = 0.8
BURST_EDGES, BURST_CHANCE = 10, 0.02
"""If so many latest edges plainly ended early more often than this chance allows, the work has changed."""
FALSE_ALARMS = np.array([0.0, 0.15, 0.4])
"""The share of sound edges that are called worn at a planned stop."""
TRUSTING, DOUBTING = np.array([0.98, 0.01, 0.01]), np.array([0.1, 0.3, 0.6])
"""How likely each is beforehand. False alarms look like a life that is too long, except that a shorter one doesn't
help. So the calls are trusted for two steps down, and doubted from then on."""
USUAL_MEDIAN, MEDIAN_DOUBT = 1.7, 0.6
"""The prior median of the lives, and the standard deviation of its log. Shops choose a fixed life with caution."""
USUAL_SCATTER, SCATTER_DOUBT = 0.14, 0.55
"""The same of the scatter of the log of life, in one shop's repeated work."""

_LOG_MEDIANS = np.linspace(math.log(0.2), math.log(8), 124)[:, None]
_SCATTERS = np.geomspace(0.03, 1.2, 12)
_LOG_PRIOR = -(((_LOG_MEDIANS - math.log(USUAL_MEDIAN)) / MEDIAN_DOUBT) ** 2) / 2
_LOG_PRIOR = _LOG_PRIOR - (np.log(_SCATTERS / USUAL_SCATTER) / SCATTER_DOUBT) ** 2 / 2
_AGES = np.geomspace(0.1, 10, 93)


@dataclass(frozen=True)
class EndedEdge:
    """What is known of an edge that was taken out."""

    reached: float
    """The age at which it was found worn out, or else taken out."""
    sound: float = 0.0
    """The age up to which it is known to have been sound."""
    ended: bool = False
    at_a_stop: bool = False
    """It was called worn only because it was due to be looked at. Such a call may be wrong."""
    passed: int = 1
    """The stops at which it was not called worn."""
    on_trial: bool = False
    current: bool = True
    """It ran under today's life."""
    suspect: bool = False
    """It was not judged, and may have been worn."""

    @property
    def early(self) -> bool:
        return self.ended and self.reached <= 1 + 1e-9


@dataclass(frozen=True)
class LifeRecord:
    """The edges of a process that count."""

    edges: Sequence[EndedEdge]
    operations: Collection[str] = ("",)
    """Those that the edges mostly cut. No other's life is changed."""
    longest: float = 1.0
    """The longest that the fixed life has been."""
    in_order: bool = True
    """The last edges are the latest."""

    @property
    def current(self) -> list[EndedEdge]:
        return [edge for edge in self.edges if edge.current]


@dataclass(frozen=True)
class Proposal:
    factor: float
    """Of today's life."""
    changes: dict[str, Any]
    """The rules to change."""
    found: str
    early_chance: float
    """That an edge ends before the life that is proposed."""

    @property
    def message(self) -> str:
        lives = " and ".join(f"`{name}: {json.dumps(life, ensure_ascii=False)}`" for name, life in self.changes.items())
        if self.factor > 1:
            return f"{self.found}. Try a longer life: {lives}."
        return f"{self.found}. Shorten the life: {lives}. If those edges were sound after all, a trial is the way back."


def propose(process: Process, record: LifeRecord) -> Proposal | None:
    """A longer or a shorter life, or None. In both directions, doubtful evidence counts against the change."""
    current = record.current
    early, sound = sum(edge.early for edge in current), sorted(edge.sound for edge in current if edge.sound)
    if early < LEAST_EARLY and len(sound) < LEAST_SOUND:
        return None
    laws = _posterior(record.edges, TRUSTING, cautious=True)
    chances = np.tensordot(_ENDED_BY_AGES, laws)
    risk = risk_in_force(process, np.interp(RISKS, chances, _AGES))
    if early >= LEAST_EARLY and _is_too_long(record, risk):
        factor, found = 1 - STEP, f"{early} of the last {len(current)} edges ended before the fixed life"
    else:
        seen = sound[-LEAST_SOUND] if len(sound) >= LEAST_SOUND else 0.0
        # Half the risk is left for the error of a step beyond what was seen.
        within, beyond = np.interp([risk, risk / 2], chances, _AGES).tolist()
        step = min(beyond, 1 + STEP) if _may_step(current, risk) else 0.0
        factor = min(max(min(within, seen), step), 1 + MOST_GAIN)
        if factor < 1 + LEAST_GAIN:
            return None
        reach = min(factor, seen)
        found = f"{sum(each >= reach for each in sound)} edges were seen sound at {reach:.0%} of the fixed life"
    changes = _scaled(process, factor, record.operations)
    return Proposal(factor, changes, found, float(np.interp(factor, _AGES, chances))) if changes else None


def _may_step(edges: Sequence[EndedEdge], risk: float) -> bool:
    """Whether enough edges came out good at the fixed life. The last pass may end a little short of it."""
    good = sum(edge.sound >= 1 - STEP / 2 for edge in edges)
    bad = sum(edge.suspect or edge.early for edge in edges)
    return good >= max(LEAST_GOOD_TO_STEP, 1 / risk) and bad <= risk * len(edges)


def _is_too_long(record: LifeRecord, risk: float) -> bool:
    latest = record.current[-BURST_EDGES:]
    plainly_early = sum(edge.early and not edge.at_a_stop for edge in latest)
    if record.in_order and bdtrc(plainly_early - 1, len(latest), risk) < BURST_CHANCE:
        return True
    prior = DOUBTING if record.longest > 1 / (1 - 1.5 * STEP) else TRUSTING
    return _posterior(record.edges, prior, cautious=False)[_ended_by(1) > risk].sum() >= SURE_TO_SHORTEN


def _scaled(process: Process, factor: float, operations: Collection[str]) -> dict[str, Any]:
    """The lives that change, rounded down. An operation with no life of its own has the process's."""

    def scaled(life: Mapping[str, float | None]) -> dict[str, float]:
        return {name: math.floor(factor * value + 1e-9) or value for name, value in life.items() if value}

    changes: dict[str, Any] = {}
    if any(name not in process.operations for name in operations):
        changes = scaled({"life_passes": process.life_passes, "life_s": process.life_s})
    lives = {name: scaled(life) for name, life in process.operations.items() if name in operations}
    if any(life != process.operations[name] for name, life in lives.items()):
        changes["operations"] = {**process.operations, **lives}
    return {name: value for name, value in changes.items() if value != getattr(process, name)}


def _ended_by(ages: Floats | float) -> Floats:
    """For each age, the chance of having ended under each log-normal law of the grid."""
    return ndtr((np.log(np.maximum(ages, 1e-9))[..., None, None] - _LOG_MEDIANS) / _SCATTERS)


_ENDED_BY_AGES = _ended_by(_AGES)


def _posterior(edges: Sequence[EndedEdge], false_alarm_prior: Floats, *, cautious: bool) -> Floats:
    """The weight of each law of the grid. Calls in a trial and at routine changes have false alarms of their own.

    With caution, an edge is sound only as far as somebody saw, and the calls in a trial are right. Otherwise an edge
    that nobody complained of was sound to its end.
    """
    routine, trial = np.zeros((2, len(FALSE_ALARMS), *_LOG_PRIOR.shape)) + np.log(false_alarm_prior)[:, None, None]
    for edge, count in Counter(edges).items():
        false = FALSE_ALARMS[:, None, None] * (not (cautious and edge.on_trial))
        at_sound, at_end = 1 - _ended_by(np.array([edge.sound, edge.reached]))
        lasted = at_sound if cautious else at_end
        chance = at_sound - at_end + false * at_end * edge.at_a_stop if edge.ended else lasted
        log_likelihood = trial if edge.on_trial else routine
        log_likelihood += count * (np.log(chance + 1e-12) + edge.passed * np.log1p(-false))
    return softmax(_LOG_PRIOR + np.logaddexp.reduce(routine) + np.logaddexp.reduce(trial))
