"""A cut that repeats, beside the same cut of the passes before it, position by position. This needs no training.

Teeth that break change the load in one part of a stroke, and may leave every statistic of the whole pass as it was.
"""

from dataclasses import dataclass

import numpy as np

from toolwear.assessment.alarms import Alarm, still_held
from toolwear.features.baseline import Operation, median, take_operation
from toolwear.features.profile import POSITIONS
from toolwear.models.member import Floats
from toolwear.passes import Pass

RECENT_PASSES = 8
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


@dataclass(frozen=True)
class Envelope:
    operations: tuple[Operation, ...] = ()
    alarms: tuple[Alarm, ...] = ()


def watch_envelope(envelope: Envelope, channels: tuple[str, ...], pass_: Pass, profiles: Floats) -> Envelope:
    """After one more pass. `profiles` holds `POSITIONS` values for each channel in turn."""
    if not (profiles > 0).any():
        return envelope
    by_channel = profiles.reshape(len(channels), POSITIONS)
    # Only the shape counts: a cold machine raises the whole load, and the step watch sees to the level.
    shape = (by_channel / by_channel.mean(axis=1, keepdims=True)).ravel()
    nothing = np.empty((0, len(shape)))
    operation, others = take_operation(envelope.operations, Operation(pass_.settings, nothing, nothing))
    alarms = still_held(envelope.alarms, pass_.settings, shape)
    if len(alarms) == len(envelope.alarms) and len(operation.recent) >= LEARNING_PASSES:
        alarms += _departure(operation, channels, pass_.number, shape)
    recent = np.concatenate([operation.recent[1 - RECENT_PASSES :], shape[None]])
    return Envelope((*others, Operation(operation.settings, nothing, recent)), alarms)


def _departure(operation: Operation, channels: tuple[str, ...], number: int, shape: Floats) -> tuple[Alarm, ...]:
    recent = operation.recent.reshape(-1, len(channels), POSITIONS)
    noise = median(np.abs(np.diff(recent, axis=0)).max(axis=2))
    last, now = recent[-ENVELOPE_PASSES:], shape.reshape(len(channels), POSITIONS)
    outside = np.maximum(now - last.max(axis=0), last.min(axis=0) - now)
    size = outside / np.maximum(DEPARTURE_NOISES * noise, LEAST_DEPARTURE)[:, None]
    repeats = noise < MOST_NOISE
    departs = (size > 1) & repeats[:, None]
    if departs.any(axis=1).sum() < max(WITNESSES * repeats.sum(), min(len(channels), 2)):
        return ()
    channel, position = np.unravel_index(np.where(departs, size, 0).argmax(), size.shape)
    before = operation.recent[-1]
    change = now[channel, position] - recent[-1, channel, position]
    what = f"{channels[channel]} ({change:+.0%} of its mean), {(position + 0.5) / POSITIONS:.0%} of the way through"
    jump = np.where(departs.ravel(), shape - before, np.nan)
    return (Alarm("departure", number, what, operation.settings, before, jump, np.zeros_like(jump), shape),)
