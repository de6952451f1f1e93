"""A condition classifier: trees or a linear SVM, and one temperature that calibrates its probabilities.

Its outputs are the wear, as the probability-weighted mean of the classes, and the probability of each condition.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from toolwear.models.member import Floats, Member, Runner
from toolwear.models.members.trees import predictor
from toolwear.words import CONDITIONS

# Trees give a class exactly no votes, which no temperature could soften.
_LEAST_SHARE = 0.01


def runner(member: Member) -> Runner:
    score = scorer(member)
    temperature, class_um = member.arrays["temperature"], member.arrays["class_um"]

    def run(rows: Floats, memory: Floats | None) -> tuple[Floats, None]:
        chances = probabilities(score(rows), temperature)
        return np.column_stack([(chances * class_um).sum(axis=1), chances]), None

    return run


def probabilities(scores: Floats, temperature: Floats | float) -> Floats:
    odds = np.exp((scores - scores.max(axis=1, keepdims=True)) / temperature)
    return odds / odds.sum(axis=1, keepdims=True)


def scorer(member: Member) -> Callable[[Floats], Floats]:
    """Uncalibrated log-odds, shape (rows, conditions). A condition that training never saw has minus infinity."""
    arrays = member.arrays
    predict = predictor(member.blobs["trees"]) if "trees" in member.blobs else None

    def score(rows: Floats) -> Floats:
        if "trend" in arrays:
            rows = with_trend(rows, arrays["trend"])
        standard = (rows - arrays["centre"]) / arrays["scale"]
        scores = np.full((len(rows), len(CONDITIONS)), -np.inf)
        if predict:
            scores[:, arrays["classes"]] = np.log(predict(standard) + _LEAST_SHARE)
        elif "planes" in arrays:
            margins = np.einsum("rc,pc->rp", standard, arrays["planes"]) + arrays["offsets"]
            scores[:, arrays["classes"]] = _narrowest_margins(margins, len(arrays["classes"]))
        else:
            scores[:, arrays["classes"]] = np.log(arrays["shares"])
        return scores

    return score


def with_trend(rows: Floats, slopes: Floats) -> Floats:
    """With one more column: a line in the others."""
    return np.column_stack([rows, np.einsum("rc,c->r", rows, slopes)])


def _narrowest_margins(margins: Floats, classes: int) -> Floats:
    """An SVM has a plane for each pair of classes. Only a class that wins all of its pairs scores above zero."""
    scores = np.full((len(margins), classes), np.inf)
    for margin, (first, second) in zip(margins.T, combinations(range(classes), 2), strict=True):
        scores[:, first] = np.minimum(scores[:, first], margin)
        scores[:, second] = np.minimum(scores[:, second], -margin)
    return scores
