"""The rules by which an edge is valued: those of its own time, so that a later change rewrites no past saving."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from toolwear.process import Process
from toolwear.store.rules import Change


@dataclass(frozen=True)
class RulesOverTime:
    """Of one process. Times are seconds since 1970."""

    changes: Sequence[Change]
    today: Process
    resets: Sequence[float] = ()

    def in_force(self, at: float = math.inf) -> Process:
        """A cost that was not given then is the first that was given afterwards."""
        since = self._since(at)
        return replace(
            since[0],
            edge_cost=_first_given(each.edge_cost for each in since),
            failure_cost=_first_given(each.failure_cost for each in since),
            simulated=self.today.simulated,
        )

    def baseline(self, at: float = math.inf) -> Process:
        """The first life that the process and each operation was given, since the last reset before that time."""
        since = self._since(max((each for each in self.resets if each <= at), default=-math.inf))
        first = next((each for each in since if each.life_passes or each.life_s), since[0])
        operations = {name: life for each in reversed(since) for name, life in each.operations.items()}
        return replace(first, operations=operations)

    def _since(self, at: float) -> list[Process]:
        return [*(each.before for each in self.changes if each.before and each.at > at), self.today]


def _first_given(costs: Iterable[float | None]) -> float | None:
    return next((cost for cost in costs if cost is not None), None)
