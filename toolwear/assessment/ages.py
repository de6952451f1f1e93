"""An edge's age in seconds, from the ages that its passes state. It never falls, and a higher age always counts."""

from msgspec import Struct
from msgspec.structs import replace

from toolwear.passes import Pass

PACE_FACTOR = 4.0
"""A cut may be this much shorter than a short one of training, or longer than a long one. Minutes are 60 times."""
LEAST_SHARE_OF_RECORD = 0.8
"""Of the cutting that a record shows, this much must show in the age. The rest allows for entry and exit."""
LEAST_SHARE_OF_OWN_PACE = 2 / 3
"""After one wrong age, the next must have kept up so well with the edge's own pace to show that it was a slip."""


class AgeDoubt(Struct, frozen=True):
    number: int
    message: str


class Ages(Struct, frozen=True):
    number: int = 0
    """The last pass that stated an age, and that age."""
    stated_s: float = 0.0
    lost_s: float = 0.0
    """What the caller's timer has lost by restarting, standing still or running slow."""
    doubt: AgeDoubt | None = None
    """About the latest age that was too low."""
    is_unreliable: bool = False
    """More than one age was too low."""
    sum_s: float | None = 0.0
    """Of all stated ages, as long as each could be the length of one cut."""
    before_doubt: "Ages | None" = None
    """Kept for one pass, in case the age was a slip."""

    @property
    def cut_s(self) -> float | None:
        """The edge's mean cut. Unlike the last one, it is steady where short cuts lie between long ones."""
        age_s = self.stated_s + self.lost_s
        return age_s / self.number if age_s else None

    def age_s(self, number: int) -> float | None:
        """After this pass, with mean cuts for any that stated no age."""
        return self.cut_s and self.stated_s + self.lost_s + (number - self.number) * self.cut_s


def check_age(ages: Ages, pass_: Pass, usual_cut_s: tuple[float, float] | None, recorded_s: float | None) -> Ages:
    """The age after one more pass. `recorded_s` is how long the steady cut in its signals lasts.

    A pass whose age grows too little is doubted, and counts as at least a mean cut.
    """
    number, stated_s = pass_.number, pass_.tool_age_s
    # Some controls state the age with which a pass began, so the first may be 0.
    if stated_s is None or (number == 1 and stated_s == 0):
        return ages
    earlier = ages.before_doubt
    if earlier and earlier.cut_s and _pace_s(earlier, number, stated_s) >= LEAST_SHARE_OF_OWN_PACE * earlier.cut_s:
        ages = earlier
    pace_s, least_s = _pace_s(ages, number, stated_s), _least_cut_s(usual_cut_s, recorded_s)
    is_sound = pace_s >= 0 if pass_.cut_s is not None else pace_s > 0 and pace_s >= least_s
    could_be_cut = usual_cut_s and ages.sum_s is not None and stated_s <= PACE_FACTOR * usual_cut_s[1]
    sum_s = (ages.sum_s or 0.0) + stated_s if could_be_cut else None
    if is_sound and not ages.is_unreliable:
        return Ages(number, stated_s, ages.lost_s, ages.doubt, sum_s=sum_s)

    step_s, passes = stated_s - ages.stated_s, max(number - ages.number, 1)
    added_s = max(stated_s if step_s < 0 else step_s, passes * (ages.cut_s or (usual_cut_s or (0.0,))[0]))
    lost_s = ages.lost_s + added_s - step_s
    if sum_s:  # Ages that are too low may be each cut's own length.
        lost_s = max(lost_s, sum_s - stated_s)
    counted = replace(ages, number=number, stated_s=stated_s, lost_s=lost_s, sum_s=sum_s, before_doubt=None)
    if is_sound:
        return counted
    doubt = AgeDoubt(number, _fault(ages, stated_s, pace_s, least_s))
    return replace(counted, doubt=doubt, is_unreliable=bool(ages.doubt), before_doubt=None if ages.doubt else ages)


def _pace_s(ages: Ages, number: int, stated_s: float) -> float:
    return (stated_s - ages.stated_s) / max(number - ages.number, 1)


def _least_cut_s(usual_cut_s: tuple[float, float] | None, recorded_s: float | None) -> float:
    by_record_s = LEAST_SHARE_OF_RECORD * (recorded_s or 0.0)
    return max(min(by_record_s, usual_cut_s[0]), usual_cut_s[0] / PACE_FACTOR) if usual_cut_s else by_record_s


def _fault(ages: Ages, stated_s: float, pace_s: float, least_s: float) -> str:
    if pace_s == 0:
        fault = f"stands still at {stated_s:g} s"
    elif pace_s < 0:
        fault = f"runs back, from {ages.stated_s:g} s after pass {ages.number} to {stated_s:g} s"
    else:
        fault = f"grows by {pace_s:.3g} s a pass, where a cut takes at least {least_s:.3g} s"
    return f"The age {fault}. toolwear counts on. Post any tool change, and check the timer or send cut_s."
