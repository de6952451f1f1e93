"""The action, and every reason that applies, in plain words."""

from collections.abc import Iterator

from toolwear.assessment.outlook import HIGH, LOW, Outlook
from toolwear.assessment.state import EdgeState, at_risk, novelty
from toolwear.features.extract import channel_of
from toolwear.features.quality import FAULTS
from toolwear.models.estimator import Estimator
from toolwear.models.model import Model
from toolwear.models.readings import reading_from

REASONS = {
    "limit_passed": "change_now",
    "limit_risk": "change_now",
    "change_pending": "change_now",
    "edge_broken": "change_now",
    "step": "inspect",
    "signal_lost": "inspect",
    "unfamiliar_settings": "inspect",
    "unfamiliar_signals": "inspect",
    "unfamiliar_age": "inspect",
    "age_missing": "inspect",
    "machine_changed": "inspect",
    "no_model": "no_advice",
    "no_passes": "no_advice",
    "limit_near": "plan_change",
    "bad_signal": "continue",
    "seen_late": "continue",
    "measured": "continue",
    "simulated": "continue",
}
"""The action that each code calls for. The most urgent one is given."""


def advise(model: Model, state: EdgeState, ahead: Outlook | None) -> tuple[str, list[dict[str, str]]]:
    found = [*_wear_reasons(model, state, ahead), *_signal_reasons(model, state), *novelty(model, state)]
    found += _edge_reasons(model, state)
    found.sort(key=lambda reason: list(REASONS).index(reason[0]))
    return REASONS[found[0][0]] if found else "continue", [{"code": code, "message": text} for code, text in found]


def _wear_reasons(model: Model, state: EdgeState, ahead: Outlook | None) -> Iterator[tuple[str, str]]:
    process, reading = model.process, state.measurement
    limit, horizon = process.limit_um, process.horizon_passes
    if not model.bundle.estimator:
        yield "no_model", " ".join(["There is no wear model, so the fixed tool life applies.", *model.bundle.needs])
    elif not ahead:
        yield "no_passes", "No pass of this edge has been recorded yet."
    if reading and reading.wear_um > limit:
        yield "limit_passed", f"{reading.wear_um:g} µm was measured after pass {reading.number}, past {limit:g} µm."
    elif ahead and ahead.quantile_um(0.5) > limit:
        yield "limit_passed", f"The wear is estimated at {ahead.wear_um:.0f} µm, past {limit:g} µm."
    elif ahead and at_risk(model, ahead, horizon):
        chance, within = 1 - ahead.chance_within(limit, horizon), f"{horizon} passes" if horizon > 1 else "pass"
        message = f"The chance of passing {limit:g} µm in the next {within} is {chance:.0%}"
        yield "limit_risk", f"{message}, and {process.risk:.0%} is accepted."
    elif state.condemned_at is not None:
        yield (
            "change_pending",
            f"A change was called for after pass {state.condemned_at}. Only a measurement clears it.",
        )
    elif ahead and at_risk(model, ahead, horizon + (process.plan_ahead_passes or 3)):
        fewest, most = ahead.passes_within(limit, HIGH), ahead.passes_within(limit, LOW)
        left = f"{fewest} or more" if most is None else f"{fewest} to {most}" if most != fewest else most
        yield "limit_near", f"{left} passes are left before {limit:g} µm."


def _signal_reasons(model: Model, state: EdgeState) -> Iterator[tuple[str, str]]:
    for channel, fault in state.faults.items():
        yield "bad_signal", f"{channel} {FAULTS.get(fault, fault)}, and was left out."
    if state.watch.steps:
        steps = ", ".join(f"{_spoken(name)} ({percent:+.0f}%)" for name, percent in state.watch.steps.items())
        yield "step", f"Since the last pass at these settings there is a step in {steps}. The edge may be chipped."
    if state.broken_at is not None:
        yield "edge_broken", f"Most sensors leapt in pass {state.broken_at}, as they do when an edge breaks."
    estimator, track = model.bundle.estimator, state.track
    if not (estimator and track) or not _uses_sensors(estimator):
        return
    followed = estimator.inputs.followed
    clipped = [channel for channel, fault in state.faults.items() if fault == "clipped"]
    at_rail = float(followed.relevance[reading_from(model.process, clipped, followed.names)].sum())
    # A high load clips a sensor for the rest of every life, and training has seen that. Other faults are news.
    if track.sensed.lost - at_rail > 0.2 or track.sensed.lost > 0.75:
        yield "signal_lost", f"{track.sensed.lost:.0%} of what the model reads from the sensors is missing or bad."
    if track.sensed.strange > 0.5:
        yield "unfamiliar_signals", "The signals are far outside those of every training pass."


def _edge_reasons(model: Model, state: EdgeState) -> Iterator[tuple[str, str]]:
    if state.moved_from and state.pass_:
        moved = f"The tool was on {state.moved_from}, and is now on {state.pass_.machine}"
        yield "machine_changed", f"{moved}. Two tools may share one name."
    if state.track and state.track.first_prior_um > 0:
        yield "seen_late", "The edge's first passes were not recorded, so its beginning is inferred from its age."
    if state.measurement and state.track:
        reading = f"{state.measurement.wear_um:g} µm measured after pass {state.measurement.number}"
        yield "measured", f"The estimate includes the {reading}."
    if model.process.simulated:
        yield "simulated", "This process is simulated."


def _uses_sensors(estimator: Estimator) -> bool:
    return any(
        weight > 0 and any(column.startswith(("level:", "rise:", "raw:")) for column in estimator.members[name].columns)
        for name, weight in estimator.calibration.weights.items()
    )


def _spoken(feature: str) -> str:
    channel = channel_of(feature)
    return f"the imbalance of the teeth in {channel}" if feature.startswith("bands/") else channel
