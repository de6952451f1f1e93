"""A cut that repeats, beside the same cut of the passes before it, position by position. This needs no training.

Teeth that break change the load in one part of a stroke, and may leave every statistic of the whole pass as it was.
"""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from toolwear.assessment.alarms import Alarm, still_held
from toolwear.assessment.recent import RECENT_PASSES, Recent, batches, median_of, recent_of
from toolwear.features.baseline import Operation, settings_of, take_operation
from toolwear.features.profile import POSITIONS
from toolwear.models.member import Floats
from toolwear.passes import Pass

LEARNING_PASSES = 6
"""It takes so many to tell that a cut repeats."""
ENVELOPE_PASSES = 3
"""The envelope is the range of this many passes."""
DEPARTURE_NOISES = 4.0
"""A departure is this many times the largest change that a usual pass shows anywhere in the cut."""
LEAST_DEPARTURE = 0.1
"""As a share of the channel's mean load."""
MOST_NOISE = 0.04
"""A channel that usually changes by more of its mean load doesn't repeat, and is no witness."""
WITNESSES = 0.5
"""Of the channels that repeat, this share must depart."""


class Envelope(Struct, frozen=True):
    operations: tuple[Operation, ...] = ()
    alarms: tuple[Alarm, ...] = ()


def watch_envelope(
    envelope: Envelope, channels: tuple[str, ...], passes: Sequence[Pass], profiles: Floats
) -> list[Envelope]:
    """After each pass. A row of `profiles` holds `POSITIONS` values for each channel in turn."""
    if not channels:
        return [envelope] * len(passes)
    by_channel = profiles.reshape(len(passes), len(channels), POSITIONS)
    # Only the shape counts: a cold machine raises the whole load, and the step watch sees to the level.
    shapes = (by_channel / by_channel.mean(axis=2, keepdims=True)).reshape(profiles.shape)
    after = [envelope]
    for batch in batches(passes):
        after += _after_batch(after[-1], channels, passes[batch], shapes[batch])
    return after[1:]


def _after_batch(
    envelope: Envelope, channels: tuple[str, ...], passes: Sequence[Pass], shapes: Floats
) -> list[Envelope]:
    nothing = np.full((RECENT_PASSES, shapes.shape[1]), np.nan)
    settings = settings_of(passes[0])
    operation, others = take_operation(envelope.operations, Operation(settings, nothing[:0], nothing))
    recent = recent_of(operation.recent, shapes)
    operations = (*others, Operation(operation.settings, nothing[:0], recent.including[:, -1]))
    sizes = _departures(recent, shapes)
    after, alarms = [], envelope.alarms
    for row, pass_ in enumerate(passes):
        earlier, alarms = alarms, still_held(alarms, settings, shapes[row])
        # The return from one departure is no second one.
        if row in sizes and len(alarms) == len(earlier):
            alarms += (_alarm(channels, pass_, sizes[row], recent.before[-1, row], shapes[row]),)
        after.append(Envelope(operations, alarms))
    return after


def _departures(recent: Recent, shapes: Floats) -> dict[int, Floats]:
    """By row, for the passes that depart: each value's departure in units of its threshold, or 0."""
    before = recent.before.reshape(RECENT_PASSES, len(shapes), -1, POSITIONS)
    now, last = shapes.reshape(before.shape[1:]), before[-ENVELOPE_PASSES:]
    noise = median_of(np.abs(before[1:] - before[:-1]).max(axis=3))
    outside = np.maximum(now - last.max(axis=0), last.min(axis=0) - now)
    size = outside / np.maximum(DEPARTURE_NOISES * noise, LEAST_DEPARTURE)[:, :, None]
    repeats = noise < MOST_NOISE
    departs = (size > 1) & repeats[:, :, None]
    needed = np.maximum(WITNESSES * repeats.sum(axis=1), min(repeats.shape[1], 2))
    shown = (departs.any(axis=2).sum(axis=1) >= needed) & (recent.count >= LEARNING_PASSES)
    return {row: np.where(departs[row], size[row], 0).ravel() for row in shown.nonzero()[0].tolist()}


def _alarm(channels: tuple[str, ...], pass_: Pass, size: Floats, before: Floats, shape: Floats) -> Alarm:
    jump, farthest = np.where(size > 0, shape - before, np.nan), int(size.argmax())
    channel, position = divmod(farthest, POSITIONS)
    where = f"{(position + 0.5) / POSITIONS:.0%} of the way through"
    what = f"{channels[channel]} ({jump[farthest]:+.0%} of its mean), {where}"
    return Alarm("envelope", pass_.number, what, settings_of(pass_), before, jump, np.zeros_like(jump), shape)
