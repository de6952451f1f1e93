"""Evidently's HTML report on one window."""

from collections.abc import Sequence

import pandas as pd
from evidently import DataDefinition, Dataset, Report
from evidently.metrics import ValueDrift

from toolwear.drift.reference import FEWEST_VALUES, WINDOW_PASSES, Reference
from toolwear.drift.shifts import comparisons
from toolwear.errors import InputError
from toolwear.events import Observation


def html_report(reference: Reference | None, passes: Sequence[Observation]) -> str:
    """The residuals, test and thresholds of the check, as one page that opens offline."""
    found = comparisons(reference, passes[-WINDOW_PASSES:]) if reference else ()
    # Evidently writes names into a script as they are, where `</script>` would end it.
    named = {f"{each.column.channel}: {each.column.quantity}".replace("<", "‹"): each for each in found}
    if not named:
        raise InputError(
            f"There is nothing to report yet. It takes a model trained on two or more tools, and {FEWEST_VALUES} "
            "passes at ages and settings that it knows."
        )
    usual, current = (
        Dataset.from_pandas(
            pd.DataFrame({name: pd.Series(each.samples[side]) for name, each in named.items()}),
            DataDefinition(numerical_columns=list(named)),
        )
        for side in (0, 1)
    )
    metrics = [
        ValueDrift(column=name, method="wasserstein", threshold=each.normed_threshold) for name, each in named.items()
    ]
    return Report(metrics).run(current, usual).get_html_str(as_iframe=False)
