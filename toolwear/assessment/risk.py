"""The risk in force: the one that the rules give, or else the cheapest, or else the default."""

from collections.abc import Sequence

import numpy as np

from toolwear.models.lives import RISKS, Rule, TriedEdge
from toolwear.models.member import Floats
from toolwear.process import Process

DEFAULT_RISK = 0.05
"""Where lives advise, about one edge in twenty ends before its change."""
DEFAULT_WEAR_RISK = 0.2
"""For the model of wear. Its limit is a width of flank wear that was chosen with a margin, and it is tested again
after every pass. So an edge that goes past it does so by a few µm, and has not failed."""
MOST_RISK = 0.5
"""Above it an edge is more likely than not past its life, however little a failure costs."""

_RISKS = np.array(RISKS)


def risk_in_force(process: Process, ages: Floats | None = None, *, by_wear: bool = False) -> float:
    """`ages` has the age at which an edge would be changed, for each of `RISKS`. Without them no cost is known."""
    if process.risk is not None:
        return process.risk
    if ages is not None and process.edge_cost is not None and process.failure_cost is not None:
        return _cheapest(process.edge_cost, process.failure_cost, ages)
    return DEFAULT_WEAR_RISK if by_wear else DEFAULT_RISK


def risk_of_rule(process: Process, edges: Sequence[TriedEdge], rule: Rule | None) -> float:
    """The risk in force for a learned rule, by where it stopped the held-out edges."""
    stops = np.array([edge.stops[rule] for edge in edges if rule and rule in edge.stops])
    ages = np.median(stops / stops[:, [RISKS.index(MOST_RISK)]], axis=0) if len(stops) else None
    return risk_in_force(process, ages, by_wear=rule == "wear")


def _cheapest(edge_cost: float, failure_cost: float, ages: Floats) -> float:
    """The risk with the least cost for each unit of age, as in Barlow and Proschan's age replacement.

    An edge costs `edge_cost + risk * failure_cost`. Its mean age is the integral, up to the change, of the chance that
    it still cuts. Of equal costs, the lowest risk is taken.
    """
    mean_age = np.cumsum(np.diff(ages, prepend=0) * (1 - (_RISKS + np.append(0, _RISKS[:-1])) / 2))
    cost = (edge_cost + _RISKS * failure_cost) / mean_age
    return RISKS[int(cost[_RISKS <= MOST_RISK].argmin())]
