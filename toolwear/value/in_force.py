"""The rules by which an edge is valued: those of its own time, so that a later change rewrites no past saving."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from toolwear.process import Process
from toolwear.store.former_rules import Former
from toolwear.store.summaries import EdgeSummary


def rules_in_force(edge: EdgeSummary, former: Sequence[Former], today: Process) -> Process:
    """Those under which the edge was taken out, with two exceptions. `former` is oldest first.

    If the fixed life changed while the edge ran, the longest counts, which credits the advice least. A cost that was
    not given then is the first that was given afterwards.
    """
    started_at, ended_at = edge.started_at or 0.0, edge.ended_at or math.inf
    meanwhile = [each.process for each in former if started_at < each.until <= ended_at]
    since = [*(each.process for each in former if each.until > ended_at), today]
    if not meanwhile and len(since) == 1:
        return today
    at_end = since[0]
    return replace(
        at_end,
        life_passes=max((each.life_passes for each in (*meanwhile, at_end) if each.life_passes), default=None),
        life_s=max((each.life_s for each in (*meanwhile, at_end) if each.life_s), default=None),
        edge_cost=_first_given(each.edge_cost for each in since),
        failure_cost=_first_given(each.failure_cost for each in since),
        simulated=today.simulated,
    )


def _first_given(costs: Iterable[float | None]) -> float | None:
    return next((cost for cost in costs if cost is not None), None)
