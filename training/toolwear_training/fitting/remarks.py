"""What a user should know of the data behind a model: what training left out, and which readings are lacking."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from toolwear.models.estimator import Estimator
from toolwear.process import Process
from toolwear_training.fitting.clock import fit_clock
from toolwear_training.fitting.estimator import BLIND_MEMBERS
from toolwear_training.fitting.records import Record
from toolwear_training.life import Life

LONGEST_GAP = 1 / 3
"""A stretch of life with no reading on any tool is named if it is over this share of the longest record."""
MOST_NAMED = 3


def remarks(process: Process, lives: Sequence[Life], records: Sequence[Record]) -> list[str]:
    """`lives` are as they came, and `records` are what training made of them."""
    return [*_left_out(process, lives, records), *_lacking(process, [each for each in records if each.measured])]


def of_unread_sensors(estimator: Estimator | None, served: Sequence[str]) -> list[str]:
    """Where the process has sensors, and `served` offered members that read them, but none is in the model."""
    if not (estimator and estimator.inputs.followed.names) or set(served) <= set(BLIND_MEMBERS):
        return []
    if not set(estimator.members) <= set(BLIND_MEMBERS):
        return []
    return [
        "The wear is estimated from age and settings alone: no sensor followed it more closely than chance would, or "
        "none helped on held-out tools. So it can't show an edge that wears unlike the others."
    ]


def _left_out(process: Process, lives: Sequence[Life], records: Sequence[Record]) -> list[str]:
    ageless, ages, settings, sensors, readings = [], [], [], [], []
    given_by_tool = {life.tool: life for life in lives}
    for record in records:
        given = given_by_tool[record.life.tool]
        passes = zip(given.observations, record.matrix.passes, record.matrix.values, strict=True)
        for observation, kept, values in passes:
            pass_, where = observation.pass_, f"{given.tool} pass {kept.number}"
            if pass_.tool_age_s is None:
                ageless.append(where)
            elif kept.tool_age_s is None:
                ages.append(f"{pass_.tool_age_s:g} s in {where}")
            settings += [f"{name} {was} in {where}" for name, was in pass_.settings.items() - kept.settings.items()]
            if len(values) and np.isnan(values).all():
                sensors.append(where)
        dropped = sorted(given.wear_um.keys() - record.life.wear_um.keys())
        readings += [f"{given.wear_um[number]:g} µm after {given.tool} pass {number}" for number in dropped]

    found = {
        "Ages that contradict the edge's others or the usual pace were left out": ages,
        "Settings that are far from all others were left out": sorted(settings),
        "Passes with no usable sensor taught only by their age": sensors,
        "Readings that the edge's others contradict were left out": readings,
    }
    if records and fit_clock(process, records).in_seconds:
        found["Passes without tool_age_s were given the age that their edge's pace implies"] = ageless
    elif len(ageless) < sum(len(record.number) for record in records):
        found["Age is counted in passes, since at least half of them have no sound tool_age_s"] = ageless
    return [f"{what}: {_listed(cases)}." for what, cases in found.items() if cases]


def _lacking(process: Process, records: Sequence[Record]) -> list[str]:
    if not records:
        return []
    last = max(int(record.number[-1]) for record in records)
    measured = {number for record in records for number in record.life.wear_um}
    found = [
        f"No tool was measured between passes {earlier} and {later}, so the interval is wider there and the error "
        f"there is unknown. Measure a few tools near pass {(earlier + later) // 2}."
        for earlier, later in pairwise(sorted({0, last, *measured}))
        if later - earlier > max(LONGEST_GAP * last, 2)
    ]
    highest_um = max(wear_um for record in records for wear_um in record.life.wear_um.values())
    if highest_um <= process.limit_um < np.inf:
        found.append(
            f"No reading is past the limit of {process.limit_um:g} µm: the highest is {highest_um:g}. The model can't "
            "know whether wear runs away before it. Run a few tools on, and measure them."
        )
    return found


def _listed(cases: Sequence[str]) -> str:
    more = f", and {len(cases) - MOST_NAMED} more" if len(cases) > MOST_NAMED else ""
    return ", ".join(cases[:MOST_NAMED]) + more
