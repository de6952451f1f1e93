"""The reasons that an edge's signals and loads give, with or without a model."""

import math
from collections.abc import Iterator

from toolwear.assessment.alarms import Alarm
from toolwear.assessment.load_limits import Breach
from toolwear.assessment.reasons import Reason
from toolwear.assessment.state import EdgeState
from toolwear.features.quality import FAULTS
from toolwear.models.model import Model
from toolwear.words import Basis

MISSING_AFTER_PASSES = 2
"""One pass without load may be a dry run, or a part that was not there."""
WAS_IT_CHANGED = "Was the tool changed? If so, post that change; if not, check the sensors and the cut."


def signal_doubts(model: Model, state: EdgeState, basis: Basis | None) -> Iterator[Reason]:
    watch = state.watch
    for channel, fault in watch.faults.items():
        yield Reason("bad_signal", f"{channel} {FAULTS.get(fault, fault)}, and was left out.")
    first_of_kind = {alarm.kind: alarm for alarm in reversed(watch.alarms) if alarm.since > state.looked_at}
    yield from map(_of_alarm, first_of_kind.values())
    if (breach := watch.limits.breach) and breach.since > state.looked_at:
        yield _of_breach(breach)
    if (idle_passes := min(watch.idle_passes, state.number - state.looked_at)) >= MISSING_AFTER_PASSES:
        yield Reason("tool_missing", f"The last {idle_passes} passes show no cut. The tool may be missing or broken.")
    if watch.frozen and (basis in ("wear", "lives") or model.process.rise_limit_percent):
        yield Reason("signal_frozen", "The pass has the very values of an earlier one. The data may be stuck.")
    if model.process.rise_limit_percent and state.pass_ and not watch.limits.loads:
        unwatched = "so the limit on its rise can't be watched"
        if len(watch.loads.risen) and not any(map(math.isfinite, watch.loads.risen)):
            yield Reason("signal_lost", f"The pass has no sound load, {unwatched}.")
        elif not len(watch.loads.risen):  # A visit that feeds only briefly has no `loads`, and that is no fault.
            yield Reason("bad_signal", f"The pass came with no load, {unwatched}.")


def _of_breach(breach: Breach) -> Reason:
    load = breach.load
    said = f"{breach.name} is {load.percent:g}%, outside its taught limits of {load.low:g}% to {load.high:g}%"
    if breach.side > 0:
        return Reason("step", f"Overload since pass {breach.since}: {said}. The edge may be worn or chipped.")
    return Reason("step", f"Underload since pass {breach.since}: {said}. The tool may be broken, or the part missing.")


def _of_alarm(alarm: Alarm) -> Reason:
    where = f"in pass {alarm.since}: {alarm.what}"
    match alarm.kind:
        case "breakage":
            return Reason("edge_broken", f"Most loads leapt, as they do when an edge breaks, {where}.")
        case "underload" if alarm.passes >= MISSING_AFTER_PASSES:
            return Reason("tool_missing", f"The load collapsed {where}. It has stayed down: the tool may be missing.")
        case "underload":
            return Reason("step", f"The load collapsed {where}. The tool may be missing or broken.")
        case "fall":
            return Reason("change_suspected", f"The signals fell back {where}. {WAS_IT_CHANGED}")
        case "unchanged":
            said = f"The loads go on where the last edge's ended, above its beginning by {alarm.what}"
            return Reason("change_doubted", f"{said}. If the tool was not changed, undo that change.")
        case "envelope":
            return Reason("envelope", f"The cut left the course of those before it {where}. A tooth may be broken.")
        case _:
            cause = "The passes before it cut air, or the edge is" if alarm.may_follow_air else "The edge may be"
            return Reason("step", f"The load stepped up {where}. {cause} chipped.")
