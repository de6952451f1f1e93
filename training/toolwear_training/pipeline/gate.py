"""Whether a new model may replace the one that serves."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

TOLERANCE = 0.05

HeldOut = tuple[str, int, float, float]
"""Tool, pass, measured wear and estimated wear."""


@dataclass(frozen=True)
class Comparison:
    """The mean per-tool MAE of two models, over the same passes."""

    tools: int
    kind: str
    new_mae_um: float
    serving_mae_um: float

    @property
    def passed(self) -> bool:
        return self.new_mae_um <= self.serving_mae_um * (1 + TOLERANCE)

    def __str__(self) -> str:
        tools = f"{self.tools} tool{'' if self.tools == 1 else 's'}"
        return f"MAE {self.new_mae_um:.1f} µm against {self.serving_mae_um:.1f} µm on {tools} {self.kind}"


def compare(new: Iterable[HeldOut], serving: Iterable[HeldOut], kind: str) -> Comparison | None:
    """None if the two share no pass.

    Each model is held to the readings that it was scored against. Were the serving model held to the new ones,
    spoiling the readings of its tools would make it look worse, and let the model that learned them through.
    """
    new_um, serving_um = _errors_um(new), _errors_um(serving)
    shared = sorted(new_um.keys() & serving_um.keys())
    if not shared:
        return None
    return Comparison(len({tool for tool, _ in shared}), kind, _mae_um(new_um, shared), _mae_um(serving_um, shared))


def _errors_um(held_out: Iterable[HeldOut]) -> dict[tuple[str, int], float]:
    return {(tool, number): abs(estimate_um - measured_um) for tool, number, measured_um, estimate_um in held_out}


def _mae_um(errors_um: Mapping[tuple[str, int], float], passes: Iterable[tuple[str, int]]) -> float:
    by_tool = defaultdict(list)
    for tool, number in passes:
        by_tool[tool].append(errors_um[tool, number])
    return fmean(fmean(errors) for errors in by_tool.values())
