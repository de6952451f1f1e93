"""report.html: one file, for a process engineer, that opens offline."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from toolwear.models.members.condition import CONDITIONS
from toolwear.process import Process
from toolwear_training.scoring.candidates import Candidates
from toolwear_training.scoring.metrics import first_passes
from toolwear_training.scoring.nested import Trained
from toolwear_training.scoring.report import plots
from toolwear_training.scoring.report.drawing import drawing
from toolwear_training.scoring.report.tables import confusion, first_severe

MOST_TOOLS = 24


def write_report(path: Path, name: str, process: Process, trained: Trained, candidates: Candidates) -> None:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    pages.filters["figure"] = _figure
    scored = trained.predictions.dropna(subset=["measured_um", "estimate_um"])
    content = _content(process, trained, candidates, scored) if len(scored) else {}
    page = pages.get_template("report.jinja").render(
        name=name, process=process, metrics=trained.metrics, needs=trained.bundle.needs, **content
    )
    path.write_text(page, encoding="utf-8")


def _content(process: Process, trained: Trained, candidates: Candidates, scored: pd.DataFrame) -> dict[str, Any]:
    predictions, estimator = trained.predictions.dropna(subset="estimate_um"), trained.bundle.estimator
    assert estimator
    tools = _shown_tools(scored)
    classifiers = {name: each for name, each in candidates.members.items() if each.importance is not None}
    served = predictions.assign(condition=predictions["condition"].map(CONDITIONS.index))
    calls = {"served": served} | {name: each.calls for name, each in classifiers.items()}
    followed = estimator.inputs.followed
    importances = {"served model": pd.Series(followed.relevance, followed.names)}
    importances |= {name: each.importance for name, each in classifiers.items()}
    importances = {name: shares for name, shares in importances.items() if shares.any()}
    examples = {name: each[1] for name, each in candidates.forecasters.items() if not name.startswith("repeat_")}
    curve = trained.advice_curve.dropna(subset="life_used")
    return {
        "tools": tools,
        "measured_tools": scored["tool"].nunique(),
        "weights": estimator.calibration.weights,
        "members": {name: each.figures for name, each in candidates.members.items()},
        "forecasters": {name: each[0] for name, each in candidates.forecasters.items()},
        "conditions": CONDITIONS,
        "confusions": {name: confusion(process, rows) for name, rows in calls.items()},
        "truly_severe": first_passes(scored, scored["measured_um"] > process.severe_above_um),
        "called_severe": {name: first_severe(rows) for name, rows in calls.items()},
        "wear_plot": _image(plots.wear_curves, process, predictions[predictions["tool"].isin(tools)]),
        "advice_plot": len(curve) and _image(plots.advice, process, curve),
        "importance_plot": importances and _image(plots.importances, importances),
        "forecast_plot": examples and _image(plots.forecasts, examples),
    }


def _shown_tools(scored: pd.DataFrame) -> list[str]:
    """Of too many, a choice that runs evenly from the best estimated to the worst."""
    errors = (scored["estimate_um"] - scored["measured_um"]).abs().groupby(scored["tool"], sort=False).mean()
    ranks = np.linspace(0, len(errors) - 1, min(MOST_TOOLS, len(errors))).round().astype(int)
    return list(errors.index[np.sort(errors.to_numpy().argsort()[ranks])])


def _image(plot: Callable[..., Figure], *arguments: Any) -> str:
    svg = io.BytesIO()
    with drawing():
        plot(*arguments).savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"


def _figure(value: Any, form: str = ".0f") -> str:
    return "–" if isinstance(value, jinja2.Undefined) or pd.isna(value) else format(value, form)
