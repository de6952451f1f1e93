"""A verdict as one page that opens offline: its words first, then Evidently's panels on the same findings."""

from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from toolwear import telemetry
from toolwear.drift.reference import WINDOW_PASSES
from toolwear.drift.verdict import BadSignal, Shift, Verdict, on_machine

with telemetry.switched_off():
    from evidently import ColumnType, DataDefinition, Dataset, Report
    from evidently.legacy.calculations.stattests import StatTest, register_stattest
    from evidently.metrics import ValueDrift

MOST_PANELS = 40
"""Each takes 60 ms to draw. The words above them list every finding."""


@dataclass(frozen=True)
class Panel:
    usual: pd.Series
    current: pd.Series
    score: float
    drifting: bool


_panels: ContextVar[dict[str, Panel]] = ContextVar("panels")


def _as_judged(usual: pd.Series, current: pd.Series, kind: ColumnType, threshold: float) -> tuple[float, bool]:
    """Evidently's own test would know nothing of faults, of wear, or of whether a shift lasts."""
    panel = _panels.get()[str(current.name)]
    return panel.score, panel.drifting


register_stattest(StatTest("distance", "Wasserstein distance, in thresholds", [ColumnType.Numerical], 1), _as_judged)
register_stattest(StatTest("faults", "share of passes with the fault", [ColumnType.Categorical], 0.5), _as_judged)


def html_report(verdict: Verdict, *, process: str, model: str, machine: str | None = None) -> str:
    # Evidently writes names into a script as they are, where `</script>` would end it.
    panels = {name.replace("<", "‹"): panel for name, panel in list(_panels_of(verdict))[:MOST_PANELS]}
    template = jinja2.Template(Path(__file__).with_suffix(".jinja").read_text(encoding="utf-8"), autoescape=True)
    page = _drawn(panels) if panels else "<!doctype html><html><head><meta charset='utf-8'></head><body></body></html>"
    named = {"process": process, "model": model, "machine": machine}
    words = template.render(verdict=verdict, panels=panels, on_machine=on_machine, **named)
    return page.replace("<body>", f"<body>{words}", 1)


def _panels_of(verdict: Verdict) -> Iterator[tuple[str, Panel]]:
    """One for each finding. Then one for each other column, on the machine where it lies farthest off."""
    for bad in verdict.features:
        if isinstance(bad, BadSignal):
            faulty = np.arange(WINDOW_PASSES) < round(bad.share * WINDOW_PASSES)
            sound, current = pd.Series(["sound"] * WINDOW_PASSES), pd.Series(np.where(faulty, bad.fault, "sound"))
            yield on_machine(bad.machine, f"{bad.channel}: {bad.fault}"), Panel(sound, current, bad.share, True)
    shifts = {(each.machine, each.channel, each.quantity) for each in verdict.features if isinstance(each, Shift)}
    shown, others = set(), []
    for machine, each in sorted(verdict.compared, key=lambda pair: -pair[1].score):
        column, drifting = each.column, (machine, each.column.channel, each.column.quantity) in shifts
        usual, current = (pd.Series(np.divide(values, column.threshold)) for values in (column.usual, each.residuals))
        panel = on_machine(machine, f"{column.channel}: {column.quantity}"), Panel(usual, current, each.score, drifting)
        if drifting:
            yield panel
        elif column.feature not in shown:
            others.append(panel)
        shown.add(column.feature)
    yield from others


def _drawn(panels: dict[str, Panel]) -> str:
    numbers = [name for name, panel in panels.items() if pd.api.types.is_numeric_dtype(panel.current)]
    kinds = DataDefinition(numerical_columns=numbers, categorical_columns=[n for n in panels if n not in numbers])
    usual = Dataset.from_pandas(pd.DataFrame({name: panel.usual for name, panel in panels.items()}), kinds)
    current = Dataset.from_pandas(pd.DataFrame({name: panel.current for name, panel in panels.items()}), kinds)
    metrics = [ValueDrift(column=name, method="distance" if name in numbers else "faults") for name in panels]
    _panels.set(panels)
    return Report(metrics).run(current, usual).get_html_str(as_iframe=False)
