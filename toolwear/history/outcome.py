"""How an edge ended. Training, the value report, proposals and alerts all ask here."""

from collections.abc import Mapping
from dataclasses import dataclass

from toolwear.events import Inspection, Judgement, Measurement
from toolwear.words import Judged

PROMPT_PASSES = 2
PROMPT_SHARE = 0.1
"""A change follows the advice while the part in hand is finished: within so many passes, or this share of the life."""


@dataclass(frozen=True)
class Outcome:
    """What is known of an edge's life, in passes."""

    passes: int
    """The life, if it ended. Otherwise it is censored: the edge cut so many passes, and was not found worn out."""
    ended: bool
    sound_at: int = 0
    """The last pass after which somebody found it sound."""
    found_at: int | None = None
    """The pass after which it was first found worn out or broken."""
    broken: bool = False


def clears(later: Inspection, earlier: Judgement, limit_um: float) -> bool:
    """Whether an inspection takes back a bad judgement. A reading of the flank says nothing of a breakage."""
    if isinstance(later, Judgement):
        return later.judged == "good" and later.number > earlier.number
    return earlier.judged == "worn" and later.wear_um <= limit_um and later.number > earlier.number


def outcome(limit_um: float, last_pass: int, wear_um: Mapping[int, float], judged: Mapping[int, Judged]) -> Outcome:
    """From the readings that are believed and the judgements, both by pass.

    An edge is worn out once a reading is past the limit, or a bad judgement stands that no later inspection clears.
    Between two readings, wear is taken to grow in a straight line.
    """
    sound: list[Inspection] = [Measurement(number, um) for number, um in wear_um.items() if um <= limit_um]
    sound += [Judgement(number, word) for number, word in judged.items() if word == "good"]
    bad = [Judgement(number, word) for number, word in judged.items() if word != "good"]
    bad = [each for each in bad if not any(clears(later, each, limit_um) for later in sound)]
    # Each is the last pass within the life, and the pass after which its end was seen.
    ends = [(max(each.number - 1, 0), each.number) for each in bad]
    if crossing := _crossing(limit_um, wear_um):
        ends.append(crossing)
    if not ends:
        return Outcome(last_pass, False, max((each.number for each in sound), default=0))
    found_at = min(found for _, found in ends)
    sound_at = max((each.number for each in sound if each.number < found_at), default=0)
    return Outcome(min(ends)[0], True, sound_at, found_at, any(each.judged == "broken" for each in bad))


def judgement_of_change(reason: str | None, last_pass: int, action: str | None, due_since: int | None) -> Judged | None:
    """What the reason of a tool change says of the edge. `action` is the advice after its last pass.

    `worn` says nothing if the change only followed the advice. Learned as worn out, lives would spiral down.
    """
    if reason != "worn":
        return "broken" if reason == "broken" else None
    overrun = last_pass - (due_since or last_pass)
    followed = action in ("plan_change", "change_now") and overrun <= max(PROMPT_PASSES, PROMPT_SHARE * last_pass)
    return None if followed else "worn"


def _crossing(limit_um: float, wear_um: Mapping[int, float]) -> tuple[int, int] | None:
    number, before_um = 0, 0.0
    for later, later_um in sorted(wear_um.items()):
        if later_um > limit_um:
            share = (limit_um - before_um) / (later_um - before_um)
            return int(number + share * (later - number) + 1e-9), later
        number, before_um = later, later_um
    return None
