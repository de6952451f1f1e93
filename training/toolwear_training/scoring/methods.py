"""The methods that a bundle registers, each with its figures on groups of tools that it never saw."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from toolwear.assessment.graph import local_graph
from toolwear.assessment.methods import methods_reply, next_pass
from toolwear.features.extract import BASE_SETS
from toolwear.models.bundle import Bundle
from toolwear.models.estimator import FORECAST, Methods
from toolwear.models.model import Model
from toolwear.models.steps import Reply, Tail
from toolwear.process import Process
from toolwear_training.fitting.calibration import AGE_ONLY
from toolwear_training.fitting.estimator import Params
from toolwear_training.fitting.folds import splits
from toolwear_training.fitting.members.classifier import conditions_of
from toolwear_training.fitting.methods import explained_members, fit_methods
from toolwear_training.fitting.records import Record, records_of, spaced, successions
from toolwear_training.fitting.table import sets_read_by
from toolwear_training.life import Life
from toolwear_training.scoring.members import GROUPS, figures_of

MOST_FORECASTS_A_GROUP = 50
"""Each takes hundreds of steps of the network."""


def scored_methods(
    process: Process,
    sound: Sequence[Life],
    as_they_came: Mapping[str, Life],
    params: Params,
    run: Callable[..., Iterable],
) -> Methods | None:
    """They are fitted to the sound lives, and scored on the lives as they came. None if there are none to fit."""
    specs = explained_members(process, params)
    if not specs:
        return None
    sets = [*BASE_SETS, *(name for spec in specs.values() for name in sets_read_by(spec))]
    records = [record for record in records_of(sound, sets) if record.measured]
    jobs = [
        (process, training, [as_they_came[record.life.tool] for record in held_out], params)
        for training, held_out in (*splits(records, GROUPS), (records, []))
    ]
    *groups, (methods, _) = run(score_methods, jobs)
    held_out = {}
    for name, calls in pd.DataFrame([call for _, of_group in groups for call in of_group]).groupby("name"):
        by_age_um = calls["by_age_um"].to_numpy()
        by_age = figures_of(process, calls.assign(estimate_um=by_age_um, condition=conditions_of(process, by_age_um)))
        held_out[str(name)] = figures_of(process, calls) | {f"{AGE_ONLY}_{key}": each for key, each in by_age.items()}
    return replace(methods, held_out=held_out)


def score_methods(job: tuple[Process, Sequence[Record], Sequence[Life], Params]) -> tuple[Methods, list[dict]]:
    """The methods fitted to some tools, and their calls on the others, made as an explanation makes them."""
    process, training, held_out, params = job
    methods = fit_methods(process, training, params)
    model, calls = Model("held-out", process, Bundle("", process, methods=methods)), []
    graph = local_graph(model)
    for life in held_out:
        reply = methods_reply(graph, model, life.observations)
        for row, each in enumerate(life.observations):
            names = reply.wear_um.keys() - {AGE_ONLY, FORECAST}
            calls += [_call(process, reply, name, row, life.wear_um.get(each.number, np.nan)) for name in names]
    cases = [
        (life, at, tail)
        for life in (held_out if methods.estimator.lookahead else ())
        for at, tail, _ in successions(life)
        if life.observations[at + 1].number in life.wear_um
    ]
    for life, at, tail in (cases[each] for each in spaced(np.arange(len(cases)), MOST_FORECASTS_A_GROUP)):
        ahead = next_pass(graph, life.observations[at], graph.forecast(Tail(tail, of_methods=True)))
        reply = methods_reply(graph, model, [*life.observations[: at + 1], ahead])
        calls.append(_call(process, reply, FORECAST, at + 1, life.wear_um[ahead.number]))
    return methods, calls


def _call(process: Process, reply: Reply, name: str, row: int, measured_um: float) -> dict:
    estimate_um, chances = reply.wear_um[name][row], reply.probabilities.get(name)
    return {
        "name": name,
        "measured_um": measured_um,
        "estimate_um": estimate_um,
        "by_age_um": reply.wear_um[AGE_ONLY][row],
        "condition": conditions_of(process, estimate_um) if chances is None else chances[row].argmax(),
    }
