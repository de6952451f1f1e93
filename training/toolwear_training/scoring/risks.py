"""What each value of `risk` would have brought on held-out tools, and which to recommend."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from toolwear.assessment.backtest import stop_at
from toolwear.assessment.risk import MOST_RISK
from toolwear.models.lives import RISKS
from toolwear.process import Process
from toolwear_training.life import Life
from toolwear_training.scoring.metrics import advice_figures, lives_of

COLUMNS = ("policy", "risk", "life_used", "overrun_passes", "false_changes", "overruns", "unstopped", "cost")


def risk_rows(
    process: Process, lives: Sequence[Life], policy: str, stops: Mapping[str, Sequence[int]], today: float
) -> list[dict[str, Any]]:
    """`stops` has, for each tool, a pass for each of `RISKS`. The outermost two are there only to interpolate."""
    rows = []
    for risk in sorted({*RISKS[1:-1], today}):
        at_risk = {tool: stop_at(each, risk, process.horizon_passes) for tool, each in stops.items()}
        rows.append({"policy": policy, "risk": risk, **stop_figures(process, lives, at_risk)})
    return rows


def stop_figures(process: Process, lives: Sequence[Life], stops: Mapping[str, float]) -> dict[str, Any]:
    """`advice_figures`, and over the tools that ended:

    - `overruns`, the tools that were cut past their life;
    - `unstopped`, those whose record ends before the stop, so that their overrun is counted too short;
    - `cost`, of edges and of passes past the life, for each 100 passes within it. None unless both costs are given.
    """
    ends, last = lives_of(process, lives), {life.tool: life.last_pass for life in lives}
    changes = {tool: int(stop) for tool, stop in stops.items() if stop <= last[tool]}
    figures = advice_figures(process, lives, changes)
    cut = {tool: changes.get(tool, last[tool]) for tool in ends}
    within, cost = sum(min(cut[tool], end) for tool, end in ends.items()), None
    if within and process.edge_cost is not None and process.failure_cost is not None:
        cost = 100 * (process.edge_cost * len(ends) + process.failure_cost * (figures["overrun_passes"] or 0)) / within
    overruns = sum(cut[tool] > end for tool, end in ends.items())
    return figures | {"overruns": overruns, "unstopped": len(ends.keys() - changes.keys()), "cost": cost}


def recommended_risk(curve: pd.DataFrame, today: float) -> float | None:
    """The cheapest where costs are known. Otherwise that which uses the most life at the fewest passes past it.

    Of equals it is the lowest. Where a worn tool went unstopped its overrun is not known in full, so such a risk comes
    last, and is never a reason to raise today's.
    """
    rows = curve[curve["policy"] == "served"].dropna(subset="life_used")
    rows = rows[rows["risk"] <= np.where(rows["unstopped"] > 0, today, max(MOST_RISK, today))]
    if rows.empty:
        return None
    rows = rows.assign(unused=1 - rows["life_used"], cost=rows["cost"].astype(float).fillna(math.inf))
    return float(rows.sort_values(["unstopped", "cost", "overrun_passes", "unused", "risk"])["risk"].iloc[0])
