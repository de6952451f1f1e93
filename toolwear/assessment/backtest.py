"""Rules of changing tools, tried against each other on held-out edges; and the fixed life against its own record."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from toolwear.assessment.fixed_life import left_of_fixed_life
from toolwear.assessment.risk import risk_of_rule
from toolwear.models.lives import RISKS, Rule, TriedEdge
from toolwear.models.member import Floats
from toolwear.process import Process

LEAST_Z = 2.0
"""Chance alone gets this far at most about one time in forty."""
LEAST_ENDED_TO_PROVE = 5
"""With fewer, all folds rest on the same two or three lives, and the edges' gains are far from independent."""
STEP = 0.1
"""A longer fixed life is proposed so much at a time."""
LEAST_GOOD_AT_A_STEP = 10
"""So many edges that came out good short of the fixed life show that it has been raised."""
SURE_TO_LENGTHEN, SURE_TO_SHORTEN = 0.95, 0.8
"""The confidence that a proposal takes. An overrun costs more than an early change."""

_LEARNED_FROM_LIVES: tuple[Rule, ...] = ("lives", "count")


@dataclass(frozen=True)
class Result:
    """Of one rule."""

    life_used: float
    """The mean share, over the edges that ended. If none did, it is of what the others are known to have lasted."""
    overruns: int
    overrun_passes: int


@dataclass(frozen=True)
class Comparison:
    edges: int
    ended: int
    own: Result
    rival: Result
    gain: float
    """The mean loss that the rule saves."""
    beyond_chance: bool

    @property
    def overruns_more(self) -> bool:
        return self.own.overruns > self.rival.overruns or self.own.overrun_passes > self.rival.overrun_passes

    @property
    def proves_itself(self) -> bool:
        return self.beyond_chance and not self.overruns_more


@dataclass(frozen=True)
class Proposal:
    keys: dict[str, int]
    longer: bool
    message: str


@dataclass(frozen=True)
class _Record:
    """How many edges did what at today's fixed life."""

    short: int
    """Ended before it."""
    reached: int
    good: int
    """Reached it, and were seen to be within their life."""
    unexplained: int
    """Reached it, and were not judged, though the plant judged its edges at a shorter life. These count against a
    further step: a change for `worn` that follows the advice is no judgement, and they may have been just that."""
    odds: float
    """Of ending before it."""


def stop_at(stops: Sequence[int], risk: float, horizon_passes: int) -> int:
    """The pass after which a rule would have called for a change, from its `stops` at each of `RISKS`."""
    return max(math.floor(np.interp(risk, RISKS, stops)) - horizon_passes + 1, 1)


def fixed_stop(process: Process, cut_s: float | None, *, extended: bool = False) -> float:
    """The pass after which the fixed life calls for a change. Infinite if it is in seconds that are not known."""
    left = left_of_fixed_life(process, cut_s, extended=extended)
    return max(left.passes - process.horizon_passes + 1, 1) if left else math.inf


def compare(risk: float, edges: Sequence[TriedEdge], stops: Floats, rival_stops: Floats) -> Comparison:
    """By the pinball loss, `(risk * unused passes + (1 - risk) * passes past the life) / life`.

    That is the loss which a change at the risk's own quantile of life makes least. Of a retired edge only the passes
    that it lasted count. The test is the normal approximation to flipping the sign of each edge's gain at random:
    `z = sum(gain) / sqrt(sum(gain ** 2))`.
    """
    if not edges:
        return Comparison(0, 0, Result(0, 0, 0), Result(0, 0, 0), 0.0, beyond_chance=False)
    lasted, ended = np.array([edge.passes for edge in edges]), np.array([edge.ended for edge in edges])
    both = np.array([stops, rival_stops])
    unused, over = np.maximum(lasted - both, 0), np.maximum(both - lasted, 0) * ended
    life = np.maximum(lasted, 1)
    # One edge that broke at once must not outweigh all the others.
    loss = (risk * unused + (1 - risk) * np.minimum(over, life)) / life
    gains = loss[1] - loss[0]
    used = (1 - unused / life)[:, ended if ended.any() else slice(None)].mean(axis=1)
    own, rival = (Result(float(used[at]), int(np.count_nonzero(over[at])), int(over[at].sum())) for at in range(2))
    beyond_chance = ended.sum() >= LEAST_ENDED_TO_PROVE and gains.sum() > LEAST_Z * np.linalg.norm(gains)
    return Comparison(len(edges), int(ended.sum()), own, rival, float(gains.mean()), bool(beyond_chance))


def proposal(process: Process, edges: Sequence[TriedEdge]) -> Proposal | None:
    """A step up when edges keep coming out good at the fixed life, or down when too many end before it.

    No model can show that edges last longer than they are ever run, so this is how a plant finds out. The bounds on
    the share that ends early are Clopper and Pearson's.
    """
    record, risk = _record_at_fixed_life(process, edges), risk_of_rule(process, edges, "lives")
    good, reached, short = record.good, record.reached, record.short
    if good and betaincinv(record.odds * good + record.unexplained + 1, good, SURE_TO_LENGTHEN) <= risk:
        found = f"{good} edges came out good at the fixed life, and {short} ended before it"
        return _proposed(process, min(1 + STEP, _safe_reach(process, edges, risk)), found, longer=True)
    failures = record.odds * reached if reached else short
    if failures and betaincinv(failures, reached + 1, 1 - SURE_TO_SHORTEN) > risk:
        found = f"{short} edges ended before the fixed life and {reached} reached it, which is past the risk"
        return _proposed(process, min(1 - STEP, _safe_reach(process, edges, risk)), found, longer=False)
    return None


def _record_at_fixed_life(process: Process, edges: Sequence[TriedEdge]) -> _Record:
    edges = [edge for edge in edges if math.isfinite(fixed_stop(process, edge.cut_s))]
    fixed = np.array([fixed_stop(process, edge.cut_s) for edge in edges])
    passes = np.array([edge.passes for edge in edges])
    ended = np.array([edge.ended for edge in edges], bool)
    seen_good = np.array([edge.seen_good for edge in edges], bool)
    short = ended & (passes < fixed)
    # A life in seconds is up some way into a pass.
    reached = ~short & (passes + bool(process.life_s) >= fixed)
    good = int((reached & (ended | seen_good)).sum())
    has_stepped_up = (seen_good & ~reached).sum() >= LEAST_GOOD_AT_A_STEP
    return _Record(
        short=int(short.sum()),
        reached=int(reached.sum()),
        good=good,
        unexplained=int(reached.sum()) - good if has_stepped_up else 0,
        odds=_odds_of_ending(passes / fixed, short),
    )


def _odds_of_ending(reach: Floats, short: np.ndarray) -> float:
    """Kaplan and Meier's estimate allows for edges that were retired under a shorter fixed life."""
    at_risk = np.arange(len(reach), 0, -1)[short[np.lexsort((~short, reach))]]
    return float(1 / np.prod(1 - 1 / at_risk.clip(2)) - 1)


def _safe_reach(process: Process, edges: Sequence[TriedEdge], risk: float) -> float:
    """The life that was learned for half the risk, over the fixed life. The other half is for the step's own error."""
    tried = [edge for edge in edges if "count" in edge.stops]
    fixed = np.array([fixed_stop(process, edge.cut_s) for edge in tried])
    stops = ([np.interp(risk / 2, RISKS, edge.stops[rule]) for edge in tried] for rule in _LEARNED_FROM_LIVES)
    return min(float(np.median(each / fixed)) for each in stops) if tried else math.inf


def _proposed(process: Process, factor: float, found: str, *, longer: bool) -> Proposal | None:
    now = {key: life for key in ("life_passes", "life_s") if (life := getattr(process, key))}
    keys = {key: max(round(life * factor), 1) for key, life in now.items()}
    if keys == now or longer != (factor > 1):
        return None
    lines = " and ".join(f"`{key}: {life}`" for key, life in keys.items())
    step = "Try a longer life" if longer else "Shorten the life"
    message = f"{found}. {step}: put {lines} into process.yaml, and go on judging each edge that you change."
    return Proposal(keys, longer, message)
