"""Studies of the published methods. Each gives a table and a plot, outside `dvc repro`."""

from pathlib import Path

import pandas as pd

from toolwear.errors import InputError
from toolwear_training.pipeline.flows import Run
from toolwear_training.pipeline.loading import lives_from
from toolwear_training.scoring.candidates import grouped
from toolwear_training.scoring.nested import LEAST_TOOLS
from toolwear_training.scoring.report.drawing import drawing
from toolwear_training.studies import accumulate, classifiers, recurrent
from toolwear_training.studies.study import Study, Subject

STUDIES = {
    **{f"rnn-{setting}": recurrent.study(setting, values) for setting, values in recurrent.SWEEPS.items()},
    "classifiers": classifiers.STUDY,
    "accumulate": accumulate.STUDY,
}


def budgeted(study: Study, subject: Subject, budget_minutes: float) -> tuple[float, str]:
    """The share of the published size that fits the budget, and a sentence that says so."""
    minutes = study.cost_s(subject) / 60
    full = f"{minutes / 60:.0f} hours" if minutes > 120 else f"{max(minutes, 1):.0f} min"
    notice = f"At the published size this study takes about {full} of one core."
    if minutes <= budget_minutes:
        return 1.0, notice
    share = budget_minutes / minutes
    return share, f"{notice} To fit --budget-minutes {budget_minutes:g}, it trains at {100 * share:.2g}% of that."


def tabulate(study: Study, subject: Subject, share: float, cache: Path | None, run: Run = map) -> pd.DataFrame:
    lives = lives_from(subject.process, subject.rows, study.sets, cache, run)
    folds = grouped(subject.process, lives)
    if not folds:
        raise InputError(
            f"A study needs {LEAST_TOOLS} tools with measured wear. Add measurements, then `toolwear add`."
        )
    return study.tabulate(subject, folds, share, run)


def save_plot(study: Study, table: pd.DataFrame, title: str, path: Path) -> None:
    with drawing():
        figure = study.plot(table)
        figure.suptitle(title, x=0.99, ha="right")
        figure.savefig(path, dpi=130)
