"""Whether a new model may replace the one that serves. Having nothing to compare is no pass."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import covariance, fmean

from toolwear.models.bundle import Bundle
from toolwear.models.model import Model
from toolwear.text.names import counted
from toolwear_training.life import Life

TOLERANCE = 0.05
LIFE_SLACK = 0.02
"""Of a life. Errors of remaining passes can be near 0, where 5% more is less than chance makes."""
FEW_TOOLS = 2
"""On so few, which of two models errs less is mostly chance."""
REFUSED = "Refused by the gate"
_TRAINED_ON, _NEVER_SAW, _IN_ALL = "that the serving model trained on", "that it never saw", "in all"

HeldOut = tuple[str, int, float, float]
"""Tool, pass, measured wear and estimated wear."""
LivesOf = Callable[[set[str], Bundle], Sequence[Life]]
"""Gives these tools of the new model, with the features that this bundle reads."""


@dataclass(frozen=True)
class GateVerdict:
    serve: bool
    why: str


@dataclass(frozen=True)
class PairedErrors:
    """The mean per-tool error of two models on the same tools: of wear in µm, or of passes left as a share of life."""

    tools: int
    kind: str
    new_error: float
    serving_error: float
    of_wear: bool = True

    @property
    def passed(self) -> bool:
        return self.new_error <= self.serving_error * (1 + TOLERANCE) + (0 if self.of_wear else LIFE_SLACK)

    def __str__(self) -> str:
        tools = f"{counted(self.tools, 'tool')} {self.kind}"
        if self.of_wear:
            return f"MAE {self.new_error:.1f} µm against {self.serving_error:.1f} µm on {tools}"
        return f"passes left off by {self.new_error:.0%} of life against {self.serving_error:.0%} on {tools}"


def is_trained(bundle: Bundle) -> bool:
    return bool(bundle.estimator or bundle.lives)


def verdict_of(new: Bundle, serving: Model, lives_of: LivesOf, *, tallied: bool = False) -> GateVerdict:
    """`tallied` lives have one pass for each operation and machine, as `scoring.counted` takes them."""
    if verdict := _without_comparing(new, serving.bundle):
        return verdict
    return _by_comparing(new, serving, lives_of(set(new.tools) - set(serving.bundle.tools), serving.bundle), tallied)


def _without_comparing(new: Bundle, serving: Bundle) -> GateVerdict | None:
    """None if the two must be compared."""
    if not is_trained(new):
        return GateVerdict(not is_trained(serving), f"No model can be trained yet. {' '.join(new.needs)}")
    if _wear_falls(new.held_out):
        return GateVerdict(
            False, f"{REFUSED}: the readings of most of its tools fall as they cut. Are they in reverse?"
        )
    if not is_trained(serving):
        return GateVerdict(True, "It is the first trained model.")
    if _wear_falls(serving.held_out):
        return GateVerdict(True, "The model that served was trained on readings that fall as the tools cut.")
    return None


def _by_comparing(new: Bundle, serving: Model, unseen: Sequence[Life], tallied: bool) -> GateVerdict:
    """`unseen` are the new model's tools that the serving one never saw. Each thing that it does needs evidence."""
    # Imported here, since they take a second, and most bundles are registered with no comparison.
    from toolwear.assessment.policy import policy_of
    from toolwear_training.scoring.counted import counted_errors
    from toolwear_training.scoring.metrics import remaining_errors
    from toolwear_training.scoring.predictions import predictions_of

    old, answers = serving.bundle, predictions_of(serving, () if tallied else unseen)
    by_subject: dict[str, list[PairedErrors | None]] = {}
    if old.estimator:
        answered = list(answers[["tool", "pass", "measured_um", "estimate_um"]].dropna().itertuples(index=False))
        on_its_own_tools = compare_wear(new.held_out, old.held_out, _TRAINED_ON)
        if not on_its_own_tools and _contradict(answered):
            return GateVerdict(False, f"{REFUSED}: its readings are highest where the serving model sees least wear.")
        on_new_tools = compare_wear(new.held_out, answered, _NEVER_SAW)
        by_subject["measured pass"] = [on_its_own_tools, unless_outweighed(on_new_tools, on_its_own_tools)]
    if old.lives and (not old.estimator or policy_of(serving).learned == "lives"):
        process = serving.process
        errors = counted_errors(process, old.lives, unseen) if tallied else remaining_errors(process, unseen, answers)
        by_subject["edge that ended"] = [compare_lives(new, _remaining_errors(old) | errors)]

    for subject, found in by_subject.items():
        if not any(found):
            return GateVerdict(False, f"{REFUSED}: there is no {subject} on which both models can be scored.")
    comparisons = [each for found in by_subject.values() for each in found if each]
    figures = "; ".join(map(str, comparisons))
    if all(each.passed for each in comparisons):
        return GateVerdict(True, f"Passed the gate: {figures}.")
    return GateVerdict(False, f"{REFUSED}, which allows {TOLERANCE:.0%} more error: {figures}.")


def compare_wear(new: Iterable[HeldOut], serving: Iterable[HeldOut], kind: str) -> PairedErrors | None:
    """None if the two share no pass.

    Each model is held to the readings that it was scored against. Were the serving model held to the new ones,
    spoiling the readings of its tools would make it look worse, and let the model that learned them through.
    """
    new_um, serving_um = _errors_um(new), _errors_um(serving)
    shared = sorted(new_um.keys() & serving_um.keys())
    if not shared:
        return None
    return PairedErrors(len({tool for tool, _ in shared}), kind, _mae_um(new_um, shared), _mae_um(serving_um, shared))


def unless_outweighed(on_new: PairedErrors | None, on_old: PairedErrors | None) -> PairedErrors | None:
    """A loss on a few new tools gives way to the comparison on all tools, if the gain on the old ones is greater."""
    if on_new is None or on_old is None or on_new.passed or on_new.tools > FEW_TOOLS:
        return on_new
    tools = [on_new.tools, on_old.tools]
    new_um = fmean([on_new.new_error, on_old.new_error], tools)
    serving_um = fmean([on_new.serving_error, on_old.serving_error], tools)
    return PairedErrors(sum(tools), _IN_ALL, new_um, serving_um) if new_um < serving_um else on_new


def compare_lives(new: Bundle, serving_errors: Mapping[str, float]) -> PairedErrors | None:
    """None unless a shared edge ended. On one that was retired, a model that promises any length makes no error.

    Old and new edges count together. Held to the old ones alone, no model that has learned of shorter lives could
    replace one that still promises the long ones.
    """
    new_errors = _remaining_errors(new)
    shared = sorted(new_errors.keys() & serving_errors.keys())
    if not {edge.tool for edge in new.evidence.edges if edge.ended}.intersection(shared):
        return None
    new_error, serving_error = (fmean(errors[tool] for tool in shared) for errors in (new_errors, serving_errors))
    return PairedErrors(len(shared), _IN_ALL, new_error, serving_error, of_wear=False)


def _remaining_errors(bundle: Bundle) -> dict[str, float]:
    return {edge.tool: edge.remaining_error for edge in bundle.evidence.edges if edge.remaining_error is not None}


def _wear_falls(held_out: Iterable[HeldOut]) -> bool:
    """On more than half the tools that were measured twice or more, by the sign of the least-squares slope."""
    readings = defaultdict(list)
    for tool, number, measured_um, _ in held_out:
        readings[tool].append((number, measured_um))
    falling = [covariance(*zip(*each, strict=True)) < 0 for each in readings.values() if len(each) > 1]
    return sum(falling) > len(falling) / 2


def _contradict(answered: Sequence[HeldOut]) -> bool:
    """A model fits its own readings better than another does, however wrong they are. These can't be right."""
    if len(answered) < 2:
        return False
    _, _, measured_um, estimate_um = zip(*answered, strict=True)
    return covariance(measured_um, estimate_um) < 0


def _errors_um(held_out: Iterable[HeldOut]) -> dict[tuple[str, int], float]:
    return {(tool, number): abs(estimate_um - measured_um) for tool, number, measured_um, estimate_um in held_out}


def _mae_um(errors_um: Mapping[tuple[str, int], float], passes: Iterable[tuple[str, int]]) -> float:
    by_tool = defaultdict(list)
    for tool, number in passes:
        by_tool[tool].append(errors_um[tool, number])
    return fmean(fmean(errors) for errors in by_tool.values())
