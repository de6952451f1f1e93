"""Rules of changing tools, tried against each other on held-out edges; and the fixed life against its own record."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.assessment.fixed_life import left_of_fixed_life, life_used
from toolwear.assessment.proposals import EndedEdge, LifeRecord, Proposal, propose
from toolwear.assessment.usage import Usage, Work
from toolwear.models.lives import RISKS, TriedEdge
from toolwear.models.member import Floats
from toolwear.process import Process

LEAST_Z = 2.0
"""Chance alone gets this far at most about one time in forty."""
LEAST_ENDED_TO_PROVE = 5
"""With fewer, all folds rest on the same two or three lives, and the edges' gains are far from independent."""


@dataclass(frozen=True)
class Result:
    """Of one rule."""

    life_used: float
    """The mean share, over the edges that ended and had any life. If none did, of what the others have lasted."""
    overruns: int
    overrun_passes: int


@dataclass(frozen=True)
class Comparison:
    edges: int
    ended: int
    own: Result
    baseline: Result
    gain: float
    """The mean loss that the rule saves."""
    beyond_chance: bool

    @property
    def overruns_more(self) -> bool:
        return self.own.overruns > self.baseline.overruns or self.own.overrun_passes > self.baseline.overrun_passes

    @property
    def proves_itself(self) -> bool:
        return self.beyond_chance and not self.overruns_more


def stop_at(stops: Sequence[int], risk: float, horizon_passes: int) -> int:
    """The pass after which a rule would have called for a change, from its `stops` at each of `RISKS`."""
    return max(math.floor(np.interp(risk, RISKS, stops)) - horizon_passes + 1, 1)


def fixed_stop(
    process: Process, cut_s: float | None, operations: Mapping[str, tuple[int, float]], *, extended: bool = False
) -> float:
    """The pass after which the fixed life calls for a change. Infinite if it is in seconds that are not known.

    Where operations have lives of their own, the edge is taken to go on with the mix that it cut.
    """
    up_to = 1 + extended * process.extend_percent / 100
    if process.operations and operations:
        work = {name: Work(passes, seconds, passes) for name, (passes, seconds) in operations.items()}
        share = (life_used(process, Usage(of_edge=work)) or 0.0) / sum(each.passes for each in work.values())
        life = math.floor(round(up_to / share, 6)) if share else math.inf
    else:
        left = left_of_fixed_life(process, Usage(of_tool={"": Work(1, cut_s or 0.0)}), up_to=up_to)
        life = left.passes if left else math.inf
    return max(life - process.horizon_passes + 1, 1)


def compare(risk: float, edges: Sequence[TriedEdge], stops: Floats, baseline_stops: Floats) -> Comparison:
    """By the pinball loss, `(risk * unused passes + (1 - risk) * passes past the life) / life`.

    That is the loss which a change at the risk's own quantile of life makes least. Of a retired edge only the passes
    that it lasted count. The test is the normal approximation to flipping the sign of each edge's gain at random:
    `z = sum(gain) / sqrt(sum(gain ** 2))`.
    """
    if not edges:
        return Comparison(0, 0, Result(0, 0, 0), Result(0, 0, 0), 0.0, beyond_chance=False)
    lasted, ended = np.array([edge.passes for edge in edges]), np.array([edge.ended for edge in edges])
    both = np.array([stops, baseline_stops])
    unused, over = np.maximum(lasted - both, 0), np.maximum(both - lasted, 0) * ended
    life = np.maximum(lasted, 1)
    # One edge that broke at once must not outweigh all the others.
    loss = (risk * unused + (1 - risk) * np.minimum(over, life)) / life
    gains = loss[1] - loss[0]
    scored = (ended if ended.any() else True) & (lasted > 0)
    used = (1 - unused / life) @ scored / max(scored.sum(), 1)
    own, baseline = (Result(float(used[at]), int(np.count_nonzero(over[at])), int(over[at].sum())) for at in range(2))
    beyond_chance = ended.sum() >= LEAST_ENDED_TO_PROVE and gains.sum() > LEAST_Z * np.linalg.norm(gains)
    return Comparison(len(edges), int(ended.sum()), own, baseline, float(gains.mean()), bool(beyond_chance))


def proposal(process: Process, edges: Sequence[TriedEdge]) -> Proposal | None:
    """From training's edges. They are in no order of time, and all are taken to have run under today's life."""
    retired_at, ended = {edge.passes for edge in edges if not edge.ended}, []
    for edge in edges:
        if math.isfinite(life := fixed_stop(process, edge.cut_s, edge.operations)):
            at_a_stop = edge.ended and edge.passes + 1 in retired_at
            is_seen = edge.seen_good or (edge.ended and not at_a_stop)
            is_suspect = not (edge.ended or is_seen)
            reached, sound = (edge.passes + edge.ended) / life, is_seen * edge.passes / life
            ended.append(EndedEdge(reached, sound, edge.ended, at_a_stop, not edge.ended, suspect=is_suspect))
    return propose(process, LifeRecord(ended, in_order=False))
