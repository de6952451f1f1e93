"""Whether the age that a pass states can be believed, given the edge's earlier ages and the cuts of training."""

import math

from msgspec import Struct
from msgspec.structs import replace

from toolwear.passes import Pass

PACE_FACTOR = 4.0
"""A cut may be this much shorter than a short one of training, or longer than a long one. Minutes are 60 times."""
LEAST_SHARE_OF_RECORD = 0.8
"""Of the cutting that a record shows, this much must show in the age. The rest allows for entry and exit."""
LEAST_SHARE_OF_OWN_PACE = 2 / 3
"""After a doubt, the age must have kept up so well with the edge's own pace to be believed again."""
OWN_CUTS_TO_JUDGE_BY = 3


class Mark(Struct, frozen=True):
    number: int = 0
    age_s: float = 0.0


class AgeDoubt(Struct, frozen=True):
    stated: Mark
    message: str
    too_high: bool = False
    lasting: bool = False
    """The age before it was doubted too."""


class StatedAges(Struct, frozen=True):
    believed: Mark = Mark()
    before: Mark = Mark()
    """The one that was believed before it, in case the last was the odd one."""
    longest_cut_s: float = 0.0
    doubt: AgeDoubt | None = None
    """About the last pass that stated an age."""
    leap: AgeDoubt | None = None
    """The last age that was far too high, yet believed since the next went on from it. A sum of `cut_s` always does."""
    too_low_at: int = -1
    """The last pass whose age was doubted for being too low."""
    sum_s: float | None = 0.0
    """Of all stated ages, while each could be the length of one cut."""

    @property
    def assumed_s(self) -> float | None:
        """What the models take for a doubted age. None leaves it to the edge's pace.

        Ages that go on being wrong are most often each cut's own length. Their sum is taken if it is the older.
        """
        if not (self.doubt and self.doubt.lasting and self.sum_s):
            return None
        return self.sum_s if self.sum_s > (self.age_s(self.doubt.stated.number) or 0) else None

    @property
    def cut_s(self) -> float | None:
        """The edge's mean cut. Unlike the last one, it is steady where short cuts lie between long ones."""
        return self.believed.age_s / self.believed.number if self.believed.age_s else None

    def age_s(self, number: int) -> float | None:
        """After this pass, with mean cuts for any that had no believable age."""
        return self.cut_s and self.believed.age_s + (number - self.believed.number) * self.cut_s


def check_age(
    ages: StatedAges, pass_: Pass, usual_cut_s: tuple[float, float] | None, recorded_s: float | None
) -> StatedAges:
    """After one more pass. `recorded_s` is how long the steady cut in its signals lasts."""
    # Some controls state the age with which a pass began, so the first may be 0.
    if pass_.tool_age_s is None or (pass_.number == 1 and pass_.tool_age_s == 0):
        return ages
    stated = Mark(pass_.number, pass_.tool_age_s)
    bounds_s = _bounds_s(ages, usual_cut_s, recorded_s)
    could_be_cut = usual_cut_s and stated.age_s <= bounds_s[1]
    sum_s = ages.sum_s + stated.age_s if could_be_cut and ages.sum_s is not None else None
    judged = _judged(ages, stated, bounds_s)
    is_too_low = judged.doubt and not judged.doubt.too_high
    return replace(judged, too_low_at=stated.number if is_too_low else ages.too_low_at, sum_s=sum_s)


def _judged(ages: StatedAges, stated: Mark, bounds_s: tuple[float, float]) -> StatedAges:
    doubt = _doubt(ages.believed, stated, bounds_s)
    if doubt is None and ages.doubt and ages.doubt.lasting:
        # Among many wrong ages, one may look right by chance.
        return replace(
            ages, doubt=AgeDoubt(stated, "The last ages were wrong. This one counts if the next bears it out.")
        )
    if doubt is None:
        return _believe(ages, ages.believed, stated)
    if ages.doubt and _doubt(ages.doubt.stated, stated, bounds_s) is None:
        # Two ages in a row agree. They win if they make the edge older, or go on from before one odd age.
        previous = ages.doubt.stated
        if ages.doubt.too_high:
            return replace(_believe(ages, previous, stated), leap=ages.doubt)
        if _doubt(ages.before, previous, bounds_s) is None:
            return _believe(ages, previous, stated)
    return replace(ages, doubt=replace(doubt, lasting=ages.doubt is not None))


def _believe(ages: StatedAges, earlier: Mark, stated: Mark) -> StatedAges:
    return StatedAges(stated, earlier, max(ages.longest_cut_s, _cut_s(earlier, stated)), leap=ages.leap)


def _cut_s(earlier: Mark, later: Mark) -> float:
    return (later.age_s - earlier.age_s) / max(later.number - earlier.number, 1)


def _bounds_s(
    ages: StatedAges, usual_cut_s: tuple[float, float] | None, recorded_s: float | None
) -> tuple[float, float]:
    """The least and the most that one pass can add to the age."""
    least_s, most_s = LEAST_SHARE_OF_RECORD * (recorded_s or 0.0), math.inf
    if usual_cut_s:
        short_s, long_s = usual_cut_s
        least_s, most_s = max(min(least_s, short_s), short_s / PACE_FACTOR), long_s * PACE_FACTOR
    elif ages.believed.number >= OWN_CUTS_TO_JUDGE_BY:
        most_s = max(ages.longest_cut_s * PACE_FACTOR, ages.believed.age_s)
    if ages.doubt and ages.cut_s:
        # The lower of two paces, since the last believed age may be the odd one.
        own_s = min(ages.cut_s, _cut_s(Mark(), ages.before) or ages.cut_s)
        least_s = max(least_s, LEAST_SHARE_OF_OWN_PACE * own_s)
    return least_s, most_s


def _doubt(earlier: Mark, stated: Mark, bounds_s: tuple[float, float]) -> AgeDoubt | None:
    cut_s, (least_s, most_s) = _cut_s(earlier, stated), bounds_s
    if cut_s > 0 and least_s <= cut_s <= most_s:
        return None
    if cut_s == 0:
        fault = f"stands still at {stated.age_s:g} s"
    elif cut_s < 0:
        fault = f"runs back, from {earlier.age_s:g} s after pass {earlier.number} to {stated.age_s:g} s"
    elif cut_s < least_s:
        fault = f"grows by {cut_s:.3g} s a pass, where a cut takes at least {least_s:.3g} s"
    else:
        fault = f"grows by {cut_s:.0f} s a pass, where a cut takes at most {most_s:.0f} s"
    remedy = "Send tool_age_s as all the seconds that the edge has cut, or cut_s as this cut's. Post any tool change."
    return AgeDoubt(stated, f"The age {fault}. {remedy}", too_high=cut_s > most_s)
