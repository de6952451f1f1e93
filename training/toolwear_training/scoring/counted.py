"""Training a process that is only counted, quickly enough for a shop with hundreds of them.

Its edges come as tallies: one pass stands for all that an edge cut in one operation on one machine, and has the number
and the age at their end. With no sensors, what a model would have told an edge needs no playing pass by pass.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from toolwear.assessment.lives import lived_through
from toolwear.models.bundle import Bundle, untrained
from toolwear.models.health_index import Signs
from toolwear.models.lives import RISKS, Evidence, LifeModel, Rule, TriedEdge
from toolwear.models.member import Floats
from toolwear.process import Process
from toolwear_training.fitting.lives import fit_lives
from toolwear_training.fitting.records import records_of
from toolwear_training.life import End, Life, ends_of

FOLDS = 4
LEAST_ENDED = 3
"""Two to fit, and one to score."""

_NO_SIGNS = Signs(*np.full((len(Signs._fields), 1, 1), np.nan))


def train_counted(name: str, process: Process, lives: Sequence[Life], data_hash: str = "") -> Bundle:
    """The model of lives, with the evidence of each edge under a model that never saw it."""
    ends = ends_of(process, lives)
    # The edges that ended are dealt out first, so that every fold has its part of them.
    known = sorted((life for life in lives if ends[life.tool].known), key=lambda life: not ends[life.tool].ended)
    model: LifeModel | None = None
    unseen_by: list[LifeModel | None] = [None] * FOLDS
    if sum(end.ended for end in ends.values()) >= LEAST_ENDED:
        records = records_of(known)
        others = ([each for at, each in enumerate(records) if at % FOLDS != fold] for fold in range(FOLDS))
        model, *unseen_by = (fit_lives(process, training, ends) for training in (records, *others))
    tried = {life.tool: _tried(unseen_by[at % FOLDS], life, ends[life.tool]) for at, life in enumerate(known)}
    return Bundle(
        name,
        process,
        tools=tuple(tried) if model else (),
        data_hash=data_hash,
        needs=() if model else untrained(name, process).needs,
        lives=model,
        evidence=Evidence(tuple(tried[life.tool] for life in lives if life.tool in tried), process.severe_above_um),
    )


def counted_errors(process: Process, model: LifeModel, lives: Sequence[Life]) -> dict[str, float]:
    """By tool: `TriedEdge.remaining_error` under this model."""
    ends = ends_of(process, lives)
    tried = (_tried(model, life, ends[life.tool]) for life in lives)
    return {edge.tool: edge.remaining_error for edge in tried if edge.remaining_error is not None}


def _tried(model: LifeModel | None, life: Life, end: End) -> TriedEdge:
    last = life.observations[-1].pass_
    cut_s = last.tool_age_s / last.number if last.tool_age_s else None
    foreseen = _foreseen(model, life) if model else {}
    stops = {rule: tuple(max(int(each), 1) for each in passes) for rule, passes in foreseen.items()}
    error = _remaining_error(stops["lives"][RISKS.index(0.5)], end) if model and end.passes else None
    return TriedEdge(life.tool, end.passes, end.ended, end.seen_good, cut_s, stops, error, life.operations)


def _foreseen(model: LifeModel, life: Life) -> Mapping[Rule, Floats]:
    """The life in passes at each of `RISKS`, of an edge that does this one's mix of work from its first pass on."""
    passes = [each.pass_ for each in life.observations]
    state = lived_through(model, None, passes, np.empty((len(passes), 0)))[-1]
    mixed = replace(state.damage, recent=state.damage.totals[:, -2:])
    ages, chances = model.lives_after(mixed, np.array([[state.age.number]]), 0.0, _NO_SIGNS)
    pace = state.damage.totals[0, -1] / state.age.number
    return {"lives": np.interp(RISKS, chances[0], ages[0]) / pace, "count": model.counts[state.count].ages / pace}


def _remaining_error(told_life: int, end: End) -> float:
    numbers = np.arange(1, end.passes + 1)
    miss = np.maximum(told_life - numbers, 0) - (end.passes - numbers)
    return round(float(np.abs(miss if end.ended else miss.clip(max=0)).mean()) / end.passes, 4)
