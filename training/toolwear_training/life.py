"""What training learns from: an edge's history, and how it ended."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from toolwear.assessment.trials import CHECK_STEP
from toolwear.events import Observation
from toolwear.history.outcome import Outcome, outcome
from toolwear.process import Process
from toolwear.words import Judged

LEAST_AT_A_COUNT = 3
"""So many edges that were retired at the same pass show that the plant changes tools there."""


@dataclass(frozen=True)
class Life:
    """One edge: its recorded passes in order, and its measurements by pass number."""

    tool: str
    observations: tuple[Observation, ...]
    wear_um: Mapping[int, float]
    excerpts: tuple[np.ndarray | None, ...]
    """For each observation, `Features.excerpt`."""
    judged: Mapping[int, Judged] = field(default_factory=dict)
    """By pass number. With no `worn` or `broken` and no reading past the limit, the life is censored."""

    @property
    def last_pass(self) -> int:
        """The last pass that was recorded, measured or judged."""
        return max(self.observations[-1].number, *self.wear_um, *self.judged, 0)

    @property
    def operations(self) -> dict[str, tuple[int, float]]:
        """The passes and seconds of each operation. Empty if no pass names one."""
        work: dict[str, tuple[int, float]] = {}
        for each in self.observations:
            passes, cut_s = work.get(name := each.pass_.operation or "", (0, 0.0))
            work[name] = passes + 1, cut_s + (each.pass_.cut_s or 0.0)
        return work if any(work) else {}


@dataclass(frozen=True)
class End:
    """What is known of an edge's life, in passes."""

    passes: int
    """The life if it ended. Otherwise the edge is censored, and lasted at least so long."""
    ended: bool
    seen_good: bool = False
    """It is censored, and somebody saw that it was still within its life."""
    earliest: int | None = None
    """Of an edge that was found worn only at a planned stop: its life may have been as short as this."""

    @property
    def known(self) -> bool:
        return self.ended or self.passes > 0


def ends_of(process: Process, lives: Sequence[Life]) -> dict[str, End]:
    """By tool. An edge that nobody looked at lasted as long as it cut, since a worn one would have been reported.

    Where only a microscope has ever found an edge worn, nobody reports them, and such an edge says nothing.
    """
    worn_is_reported = any(judged != "good" for life in lives for judged in life.judged.values())
    trust_silence = worn_is_reported or not any(life.wear_um for life in lives)
    ends = {life.tool: _end_of(_outcome(process, life), trust_silence) for life in lives}
    return ends | _found_on_removal(process, lives, ends)


def _found_on_removal(process: Process, lives: Sequence[Life], ends: Mapping[str, End]) -> dict[str, End]:
    """Edges that were judged worn at a count at which the plant changes tools may have been worn long before.

    Unless most are found worn at other passes: then the operators notice wear when it comes.
    """
    retired_at = Counter(end.passes for end in ends.values() if not end.ended)
    worn = [
        life
        for life in lives
        if life.judged.get(life.last_pass) == "worn" and ends[life.tool] == End(life.last_pass - 1, ended=True)
    ]
    at_a_count = [life for life in worn if retired_at[life.last_pass] >= LEAST_AT_A_COUNT]
    if len(at_a_count) <= len(worn) / 2:
        return {}
    return {life.tool: replace(ends[life.tool], earliest=_outcome(process, life).sound_at) for life in at_a_count}


def _outcome(process: Process, life: Life) -> Outcome:
    return outcome(process.limit_um, life.last_pass, life.wear_um, life.judged)


def _end_of(known: Outcome, trust_silence: bool) -> End:
    if known.ended:
        # As on trial: it was inspected at short steps, and may have worn out at any time since the last.
        is_watched = known.found_at == known.passes + 1 and known.passes / (1 + 2 * CHECK_STEP) <= known.sound_at
        is_unsure = is_watched and known.sound_at < known.passes and not known.broken
        return End(known.passes, ended=True, earliest=known.sound_at if is_unsure else None)
    lasted = known.passes if trust_silence else known.sound_at
    return End(lasted, ended=False, seen_good=0 < known.sound_at == lasted)
