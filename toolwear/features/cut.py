"""The cut within a record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from toolwear.features.quality import MIN_SAMPLES, Samples, is_clipped, record_fault
from toolwear.passes import Pass, Signals
from toolwear.process import Process

__all__ = ["Cut", "Samples", "find_cut", "lead_of", "steady_cut"]

BLOCKS = 96
"""A record's load is followed in so many blocks, unless that would make them shorter than `MIN_BLOCK_SAMPLES`."""
MIN_BLOCK_SAMPLES = 48
MIN_BLOCKS = 8
"""Fewer can't show air, entry and cut apart."""
LOUD_BLOCKS = 12
"""The loud level is the one that one block in so many reaches, so that a single burst doesn't set it."""
LOUD_OVER_AIR = 2
"""An envelope that doesn't rise by this factor from its quieter end has seen no air."""
STAYING_SHARE = 0.75
"""A load is up for this share of the cut. An axis current that swings is not."""
FULL_LOAD = 0.85
"""Of the cut's usual load. Below it, the tool is entering or leaving."""
MARGIN_BLOCKS = 16
"""One block in so many is left off each end of the cut, where the load still settles."""


@dataclass(frozen=True)
class Cut:
    """The steady part of a pass. Feature code trusts it: every sample is finite, and all channels are equally long."""

    channels: Mapping[str, Samples]
    """Every channel and resultant that passed its checks."""
    lead: str
    """What one-channel methods read: the first resultant, else the first channel. It may be absent from `channels`."""
    sample_rate_hz: float | None
    spindle_rpm: float | None


def lead_of(process: Process) -> str:
    return next(iter(process.resultants or process.channels))


def steady_cut(signals: Signals, process: Process, pass_: Pass) -> tuple[Cut, dict[str, str]]:
    """The sound channels and their resultants, without the air cuts, and the fault of each channel left out."""
    found = {name: record_fault(samples) for name, samples in zip(process.channels, signals, strict=True)}
    sound = {name: samples for name, samples in zip(process.channels, signals, strict=True) if not found[name]}
    span = _steady_span(list(sound.values())) if sound else slice(0)
    channels = {}
    for name, samples in sound.items():
        if is_clipped(samples, span):
            found[name] = "clipped"
        elif np.ptp(samples[span]) == 0:
            found[name] = "dead"
        else:
            channels[name] = samples[span]
    for name, parts in process.resultants.items():
        if all(part in channels for part in parts):
            channels[name] = np.sqrt(sum(np.square(channels[part]) for part in parts))
    rpm = pass_.settings.get("spindle_rpm", process.spindle_rpm)
    cut = Cut(channels, lead_of(process), process.sample_rate_hz, None if isinstance(rpm, str) else rpm or None)
    return cut, {name: fault for name, fault in found.items() if fault}


def find_cut(signals: Signals) -> slice | None:
    """The steady cut's samples, or None if no channel is sound."""
    sound = [samples for samples in signals if not record_fault(samples)]
    return _steady_span(sound) if sound else None


def _steady_span(channels: Sequence[Samples]) -> slice:
    """From the first to the last block at nearly full load. A record with no air at either end is kept whole.

    Each channel offers two envelopes, its RMS and its spread. Those that have seen an air cut are averaged.
    """
    length = len(channels[0])
    size = max(length // BLOCKS, MIN_BLOCK_SAMPLES)
    count = length // size
    if count < MIN_BLOCKS:
        return slice(0, length)
    envelopes = []
    for samples in channels:
        blocks = samples[: count * size].reshape(count, size)
        square = np.einsum("ij,ij->i", blocks, blocks) / size
        envelopes += [square, np.maximum(square - blocks.mean(axis=1) ** 2, 0)]
    levels = np.sqrt(envelopes)
    air = np.minimum(levels[:, :2].max(axis=1), levels[:, -2:].max(axis=1))
    loud = np.sort(levels, axis=1)[:, -max(count // LOUD_BLOCKS, 2)]
    saw_air = np.array([_rises_and_stays(*each) for each in zip(levels, air, loud, strict=True)])
    if not saw_air.any():
        return slice(0, length)
    load = np.minimum((levels - air[:, None])[saw_air] / (loud - air)[saw_air, None], 1).mean(axis=0)
    usual_load = np.median(load[load >= load.max() / 2])
    full = np.flatnonzero(load >= FULL_LOAD * usual_load)
    margin = 1 + (full[-1] - full[0]) // MARGIN_BLOCKS
    start, stop = (full[0] + margin) * size, (full[-1] + 1 - margin) * size
    if stop - start < MIN_SAMPLES:
        start, stop = full[0] * size, (full[-1] + 1) * size
    return slice(int(start), int(stop))


def _rises_and_stays(level: Samples, air: float, loud: float) -> bool:
    """Whether it stays over a quarter of the way from air to loud, from the first to the last block over half way."""
    if loud <= LOUD_OVER_AIR * air:
        return False
    above = np.flatnonzero(level > (air + loud) / 2)
    is_up = level[above[0] : above[-1] + 1] > air + (loud - air) / 4
    return bool(is_up.mean() > STAYING_SHARE)
