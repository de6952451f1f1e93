"""The files of reports/P/: report.html for a process engineer, which opens offline, and the data beside it."""

import base64
import io
import json
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from toolwear.assessment.policy import policy_of
from toolwear.models.model import Model
from toolwear.text.values import spreadsheet_text
from toolwear.words import CONDITIONS
from toolwear_training.fitting.records import spaced
from toolwear_training.scoring.candidates import Candidates
from toolwear_training.scoring.metrics import first_passes
from toolwear_training.scoring.nested import Trained
from toolwear_training.scoring.predictions import REPORTED
from toolwear_training.scoring.report import plots, tables
from toolwear_training.scoring.report.drawing import drawing
from toolwear_training.scoring.risks import recommended_risk

MOST_PLOTTED_TOOLS = 24
MOST_LISTED_TOOLS = 200
SUMMARY = ("mae_um", "coverage", "remaining_error", "life_used", "overrun_passes")
"""The figures that fit on one line of `dvc metrics show`."""


def write_reports(
    folder: Path,
    trained: Trained,
    candidates: Candidates | None = None,
    *,
    version: str | None = None,
    verdict: str | None = None,
    serves: bool | None = None,
) -> None:
    """`verdict` is the gate's sentence. `serves` is None where it is not known whether this model does."""
    folder.mkdir(parents=True, exist_ok=True)
    metrics, predictions, candidates = trained.metrics, trained.predictions, candidates or Candidates()
    summary = {"basis": metrics["say"]["basis"], "tools": metrics["tools"], "simulated": metrics["simulated"]}
    summary |= {key: metrics["served"][key] for key in SUMMARY if metrics["served"][key] is not None}
    methods = trained.bundle.methods
    scores = {"methods": methods.held_out if methods else {}, "candidates": candidates.figures}
    for name, figures in {"metrics": metrics | scores, "summary": summary}.items():
        (folder / f"{name}.json").write_text(json.dumps(figures, indent=2, allow_nan=False) + "\n", encoding="utf-8")
    reported = predictions[list(REPORTED)].assign(tool=predictions["tool"].map(spreadsheet_text))
    reported.to_csv(folder / "predictions.csv", index=False, lineterminator="\n")

    by_tool = tables.by_tool(trained)
    plotted = spaced(by_tool.index[by_tool["error"].notna()].to_numpy(), MOST_PLOTTED_TOOLS).tolist()
    picture = _svg(plots.held_out, trained, plotted)
    (folder / "held_out.svg").write_bytes(picture)
    page = _template().render(
        name=trained.bundle.name,
        process=trained.process,
        trained_limit_um=trained.bundle.process.severe_above_um,
        metrics=metrics,
        remarks=trained.remarks,
        version=version,
        verdict=verdict,
        serves=serves,
        date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        by_tool=by_tool.head(MOST_LISTED_TOOLS),
        **(_advice(trained, by_tool) | {"held_out_plot": _inline(picture)} if trained.folds else {}),
        **(_wear(trained, candidates) if predictions[["measured_um", "estimate_um"]].dropna().size else {}),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _advice(trained: Trained, by_tool: pd.DataFrame) -> dict[str, Any]:
    """The sections of any trained model."""
    curve, lives = trained.advice_curve.dropna(subset="life_used"), trained.bundle.lives
    policy = policy_of(Model("trained", trained.process, trained.bundle))
    scored_tools = int(by_tool["error"].count())
    return {
        "scored_tools": scored_tools,
        "plotted_tools": min(scored_tools, MOST_PLOTTED_TOOLS),
        "never_told": int((by_tool["ended"] & by_tool["stop"].isna()).sum()),
        "model_advises": policy.basis != "fixed_life" and policy.rule != "count",
        "risks": tables.by_risk(curve),
        "recommended": recommended_risk(curve, policy.risk),
        "todays_risk": policy.risk,
        "advice_plot": len(curve) and _inline(_svg(plots.advice, policy.risk, curve)),
        "lives": lives and tables.facts_of(lives),
    }


def _wear(trained: Trained, candidates: Candidates) -> dict[str, Any]:
    """The sections of a model of wear. Candidates were scored under the thresholds of training."""
    predictions, estimator = trained.predictions.dropna(subset="estimate_um"), trained.bundle.estimator
    assert estimator
    classifiers = {name: each for name, each in candidates.members.items() if each.importance is not None}
    own = predictions.assign(condition=predictions["condition"].map(CONDITIONS.index))
    confusions = {name: tables.confusion(trained.bundle.process, each.calls) for name, each in classifiers.items()}
    calls = {"this model": own} | {name: each.calls for name, each in classifiers.items()}
    followed = estimator.inputs.followed
    importances = {"this model": pd.Series(followed.relevance, followed.names)}
    importances |= {name: each.importance for name, each in classifiers.items()}
    examples = {name: each[1] for name, each in candidates.forecasters.items() if not name.startswith("repeat_")}
    return {
        "weights": estimator.calibration.weights,
        "members": {name: each.figures for name, each in candidates.members.items()},
        "forecasters": {name: each[0] for name, each in candidates.forecasters.items()},
        "conditions": CONDITIONS,
        "confusions": {"this model": tables.confusion(trained.process, own)} | confusions,
        "truly_severe": first_passes(predictions, predictions["measured_um"] > trained.process.limit_um),
        "called_severe": {name: tables.first_severe(rows) for name, rows in calls.items()},
        "importances": {name: tables.largest(shares) for name, shares in importances.items() if shares.any()},
        "forecast_plot": examples and _inline(_svg(plots.forecasts, examples)),
    }


def _svg(plot: Callable[..., Figure], *arguments: Any) -> bytes:
    svg = io.BytesIO()
    with drawing():
        plot(*arguments).savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def _inline(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


@cache
def _template() -> jinja2.Template:
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    pages.filters["figure"] = _figure
    return pages.get_template("report.jinja")


def _figure(value: Any, form: str = ".0f") -> str:
    return "–" if isinstance(value, jinja2.Undefined) or pd.isna(value) else format(value, form)
