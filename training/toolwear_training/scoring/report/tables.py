"""The report's tables of conditions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from toolwear.models.members.condition import CONDITIONS
from toolwear.process import Process
from toolwear_training.fitting.members.classifier import conditions_of
from toolwear_training.scoring.candidates.members import SEVERE
from toolwear_training.scoring.metrics import first_passes


@dataclass(frozen=True)
class Confusion:
    """Each array has a row for each measured condition. A figure that can't be computed is NaN."""

    counts: np.ndarray
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray
    accuracy: float


def confusion(process: Process, calls: pd.DataFrame) -> Confusion:
    measured, labels = calls.dropna(subset="measured_um"), range(len(CONDITIONS))
    truth, called = conditions_of(process, measured["measured_um"].to_numpy()), measured["condition"].to_numpy()
    precision, recall, f1, _ = precision_recall_fscore_support(truth, called, labels=labels, zero_division=np.nan)
    accuracy = float(np.mean(truth == called))
    return Confusion(confusion_matrix(truth, called, labels=labels), precision, recall, f1, accuracy)


def first_severe(calls: pd.DataFrame) -> dict[str, int]:
    return first_passes(calls, calls["condition"] == SEVERE)
