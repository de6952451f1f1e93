"""Upper and lower limits of a control's loads, taught by a tool's first passes. They depend on no model and no rule.

Like is compared with like. A tool has limits for each place in which it works: an operation, and a length of cut, which
tells its visits in one cycle apart. Loads are in percent of the drive's rating, and a point is one percent of that.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from itertools import pairwise
from statistics import fmean, median

from msgspec import Struct
from msgspec.structs import replace

from toolwear.features.baseline import Settings, same_operation, settings_of
from toolwear.features.quality import LARGEST_VALUE
from toolwear.passes import Pass

LEAST_TAUGHT_PASSES, TAUGHT_PASSES = 3, 20
"""A load has limits after the first so many, and keeps them as they are after the second."""
LEAST_POINTS = 3.0
"""Controls round a load to whole points, and a spindle loses one or two as it warms up."""
LEAST_SHARE = 0.4
"""Of the taught level. Stock and hardness move a sound tool's load by less."""
DEVIATIONS = 3.0
"""Mean deviations of the taught passes from their median. A margin is the largest of these three."""
AT_ONCE_MARGINS = 2.0
"""A load that is this many margins from its level needs no second pass to bear it out."""
LIKE_SHARE, LIKE_S = 1 / 3, 2.0
"""Cuts are of one place if their lengths differ by no more than this share of the shorter, plus these seconds."""
RISE_PASSES = 3
"""A rise is from an edge's first so many passes to its last so many."""
PROVEN_PASSES = 10
"""Until a place has had so many, its program may still be edited, so a rise there stops no tool."""
MOST_PLACES = MOST_LOADS = 32

_CONTROL_INDICATOR = re.compile(r"(?i)(.*load_?(?:[a-z]{0,2}\d+|[xyzabcs]|percent|pct)?)_(median|mean|rms|max)")
_BEST_FIRST = ("median", "mean", "rms", "max")


class Band(Struct, frozen=True, array_like=True):
    """One load in one place. Its limits are `level` plus and minus `margin`."""

    taught: tuple[float, ...] = ()
    level: float = 0.0
    margin: float | None = None
    """None until enough passes have taught it."""
    first: tuple[float, ...] = ()
    last: tuple[float, ...] = ()
    """This edge's first and last values."""
    side: int = 0
    """1 if the last value was above the limits, -1 if below."""
    passes: int = 0


class Place(Struct, frozen=True, array_like=True):
    settings: Settings
    cut_s: float
    bands: Mapping[str, Band]


class Load(Struct, frozen=True):
    """A pass's load, and the limits that it was held to."""

    percent: float
    low: float | None = None
    high: float | None = None


class Breach(Struct, frozen=True):
    """The alarm: a load is outside its limits."""

    since: int
    name: str
    side: int
    load: Load


class Limits(Struct, frozen=True, omit_defaults=True):
    places: tuple[Place, ...] = ()
    """The latest last."""
    loads: Mapping[str, Load] = {}
    """Of the last pass."""
    breach: Breach | None = None
    age_s: float = 0.0
    """Of the last pass. It gives the length of a cut that states none."""


def after_pass(limits: Limits, pass_: Pass) -> Limits:
    """Holds the pass's loads to the limits of its place, and lets those within them teach.

    A load outside its limits is an alarm if it was on that side in the tool's last pass, or in the last of this place.
    The next pass that has limits decides anew.
    """
    values = loads_of(pass_)
    if not (values or limits.places):
        return limits
    age_s = pass_.tool_age_s or 0.0
    if not values:
        return replace(limits, loads={}, age_s=age_s)
    place, others = _take_place(limits, pass_, pass_.cut_s or max(age_s - limits.age_s, 0))
    bands = {name: place.bands.get(name, Band()) for name in values}
    latest = limits.places[-1].bands if limits.places else {}
    margins = {name: (values[name] - band.level) / band.margin for name, band in bands.items() if band.margin}
    sides = {name: (away > 1) - (away < -1) for name, away in margins.items()}
    alarmed = [
        name
        for name, side in sides.items()
        if side and (abs(margins[name]) > AT_ONCE_MARGINS or side in (bands[name].side, latest.get(name, Band()).side))
    ]
    loads = {name: _against(band, values[name]) for name, band in bands.items()}
    breach = None if margins else limits.breach
    if alarmed:
        farthest = max(alarmed, key=lambda name: abs(margins[name]))
        earlier = limits.breach
        goes_on = earlier and earlier.name in alarmed and sides[earlier.name] == earlier.side
        since = earlier.since if earlier and goes_on else pass_.number
        breach = Breach(since, farthest, sides[farthest], loads[farthest])
    bands = {name: _after(band, values[name], sides.get(name, 0), teach=not alarmed) for name, band in bands.items()}
    kept = dict([*{**place.bands, **bands}.items()][-MOST_LOADS:])
    return Limits((*others, replace(place, bands=kept)), loads, breach, age_s)


def after_good(limits: Limits) -> Limits:
    """Somebody found the edge good, so the next passes teach every limit anew. Its rise still counts."""
    return replace(limits, places=_with_bands(limits, taught=(), margin=None, side=0), breach=None)


def for_next_edge(limits: Limits) -> Limits:
    """What was taught, and nothing of the edge that is gone."""
    return Limits(_with_bands(limits, first=(), last=(), side=0))


def shown_loads(limits: Limits) -> dict[str, dict[str, float | None]]:
    """The last pass's loads as an answer gives them. `low` and `high` are None while they are being taught."""
    return {name: {"percent": each.percent, "low": each.low, "high": each.high} for name, each in limits.loads.items()}


def lasting_rises(limits: Limits) -> dict[str, float]:
    """The loads of the last place that have stayed above the edge's beginning by more than scatter, in percent."""
    rises = {}
    for name, band in limits.places[-1].bands.items() if limits.places else ():
        if band.passes < PROVEN_PASSES or len(band.last) < RISE_PASSES:
            continue
        scatter = fmean([abs(later - earlier) for earlier, later in pairwise(band.taught)] or [0])
        has_risen = min(band.last) - max(band.first) > max(LEAST_POINTS, DEVIATIONS * scatter)
        if has_risen and (begun := median(band.first)) > LEAST_POINTS:  # A load that began idle has no ratio.
            rises[name] = round(100 * (min(band.last) / begun - 1), 1)
    return rises


def loads_of(pass_: Pass) -> Mapping[str, float]:
    """Its `loads`, or else the indicators that stand for them, as in a pass table or from a released collector."""
    if pass_.loads or not pass_.indicators:
        return {name: abs(percent) for name, percent in pass_.loads.items()}
    values = {name: abs(pass_.indicators[name]) for name in _standing_for_loads(tuple(pass_.indicators))}
    return {name: percent for name, percent in values.items() if percent <= LARGEST_VALUE}


def is_control_load(indicator: str) -> bool:
    """Whether it has the name that the collector gives a statistic of a control's load, such as `Sload_mean`."""
    return bool(_CONTROL_INDICATOR.fullmatch(indicator))


@lru_cache(maxsize=256)
def _standing_for_loads(indicators: tuple[str, ...]) -> list[str]:
    """For each load, the statistic that rapids and spindle starts move least."""
    found = [match for match in map(_CONTROL_INDICATOR.fullmatch, indicators) if match]
    found.sort(key=lambda match: _BEST_FIRST.index(match[2].lower()), reverse=True)
    return [*{match[1]: match[0] for match in found}.values()][:MOST_LOADS]


def _take_place(limits: Limits, pass_: Pass, cut_s: float) -> tuple[Place, tuple[Place, ...]]:
    """The known place that is most like the pass, else a new one; and the latest of the others."""
    settings = settings_of(pass_)
    like = [
        place
        for place in limits.places
        if abs(place.cut_s - cut_s) <= LIKE_SHARE * min(place.cut_s, cut_s) + LIKE_S
        and same_operation(place.settings, settings)
    ]
    found = min(like, key=lambda place: abs(place.cut_s - cut_s), default=Place(settings, cut_s, {}))
    return found, tuple(place for place in limits.places if place is not found)[1 - MOST_PLACES :]


def _against(band: Band, value: float) -> Load:
    if band.margin is None:
        return Load(value)
    return Load(value, round(max(band.level - band.margin, 0.0), 2), round(band.level + band.margin, 2))


def _after(band: Band, value: float, side: int, *, teach: bool) -> Band:
    first, last = (*band.first, value)[:RISE_PASSES], (*band.last, value)[-RISE_PASSES:]
    if side or not teach or len(band.taught) == TAUGHT_PASSES:
        return Band(band.taught, band.level, band.margin, first, last, side, band.passes + 1)
    # A value that was outside the limits, and is followed by one within them, was scatter. It teaches now.
    taught = (*band.taught, *(band.last[-1:] if band.side else ()), value)[:TAUGHT_PASSES]
    level, margin = median(taught), None
    if len(taught) >= LEAST_TAUGHT_PASSES:
        deviation = sum(abs(each - level) for each in taught) / (len(taught) - 1)
        margin = max(LEAST_POINTS, LEAST_SHARE * level, DEVIATIONS * deviation)
    return Band(taught, level, margin, first, last, side, band.passes + 1)


def _with_bands(limits: Limits, **changes: object) -> tuple[Place, ...]:
    return tuple(
        replace(place, bands={name: replace(band, **changes) for name, band in place.bands.items()})
        for place in limits.places
    )
