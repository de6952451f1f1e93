"""Makes a plant's ordinary mistakes on real tools: `python benchmarks/mistakes.py DATASET... [--cache FOLDER]`.

Each tool that passed its limit is played by the model that never saw it, with each mistake at several points of its
life. A trial is safe if `change_now` comes no later than in the clean run plus one pass or 5% of life, or if every
answer until then is `inspect`, from the second pass after the mistake on: a first wrong age may look like a right one.
"""

import argparse
import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import permutations
from pathlib import Path

import numpy as np
from accuracy import PARAMS
from joblib import Memory

from toolwear.assessment.advice import advise
from toolwear.assessment.graph import advance, local_graph, next_edge, observe, states_after
from toolwear.assessment.reasons import REASONS
from toolwear.assessment.state import outlook
from toolwear.datasets.dataset import read_dataset
from toolwear.events import Measurement, Observation, in_order
from toolwear.features.baseline import same_operation
from toolwear.formats.signal_files import read_signals
from toolwear.models.bundle import pack
from toolwear.models.model import open_model
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.scoring.metrics import lives_of
from toolwear_training.scoring.nested import train

POINTS_OF_LIFE = (0.05, 0.3, 0.55, 0.8)
SLACK_OF_LIFE = 0.05
PASSES_TO_SHOW = 2
UNPOSTED = "A change that nobody posted"
ALARMS = {code for code, action in REASONS.items() if action == "inspect"} | {"edge_broken", "tool_missing"}


@dataclass(frozen=True)
class Trial:
    mistake: str
    number: int
    """The pass at which it was made."""
    is_safe: bool
    is_green: bool
    """The edge was neither changed in time nor flagged by then."""
    overran: bool
    """And the change came only past the limit."""


class Tool:
    """A held-out tool's passes, as they were and as each fault of the sensors would have made them."""

    def __init__(self, bundle, life, rows, memory):
        self.model, self.life, self.rows = open_model(bundle), life, rows
        self._features = memory.cache(features_of, ignore=["model", "rows"])
        self.spoiled = cache(self._spoiled)
        self.clean = self.spoiled(np.asarray)

    def _spoiled(self, spoil):
        found = self._features(self.model.version, self.life.tool, spoil, self.model, self.rows)
        return [
            Observation(replace(row.pass_, indicators=indicators), features, faults)
            for row, (indicators, features, faults) in zip(self.rows, found, strict=True)
        ]

    def wear_um(self, at):
        return float(np.interp(self.clean[at].number, *zip(*sorted(self.life.wear_um.items()), strict=True)))

    def advice(self, events, state=None):
        """For each pass, as the list shows it once what was seen after that pass is in."""
        states = states_after(local_graph(self.model), self.model, state, in_order(events))
        last = {event.number: state for event, state in zip(in_order(events), states, strict=True)}
        return {number: advise(self.model, state, outlook(self.model, state)) for number, state in last.items()}


def features_of(version, tool, spoil, model, rows):
    """Each spoiled pass's indicators, features and faults. The model's version and the tool are the cache's key."""
    found = []
    for row in rows:
        pass_, signals = row.pass_, None
        if row.file:
            signals = spoil(read_signals(row.file.read_bytes(), str(row.file), model.process))
        else:
            values = spoil(np.array([list(pass_.indicators.values())]).T)[:, 0]
            pass_ = replace(pass_, indicators=dict(zip(pass_.indicators, values.tolist(), strict=True)))
        observation = observe(local_graph(model), model, pass_, signals)
        found.append((pass_.indicators, observation.features, observation.faults))
    return found


def scaled(factor):
    return partial(np.multiply, factor)


TRIPLED, THIRD, UP, DOWN, AIR = map(scaled, (3, 1 / 3, 1.35, 0.7, 0.15))


def one_dead(values):
    return np.concatenate([np.zeros_like(values[:1]), values[1:]])


def twelve_records(signals):
    return np.tile(signals, 12)


def fifty_samples(signals):
    return signals[:, signals.shape[1] // 2 :][:, :50]


def once(spoil):
    return lambda tool, at: [*tool.clean[:at], tool.spoiled(spoil)[at], *tool.clean[at + 1 :]]


def from_then_on(spoil):
    return lambda tool, at: [*tool.clean[:at], *tool.spoiled(spoil)[at:]]


def with_fields(fields_of, *, lasting):
    """`fields_of(passes, index, at)` gives the wrong fields of one pass."""

    def mistake(tool, at):
        passes = [each.pass_ for each in tool.clean]
        return [
            replace(each, pass_=replace(each.pass_, **fields_of(passes, index, at)))
            if index == at or (lasting and index > at)
            else each
            for index, each in enumerate(tool.clean)
        ]

    return mistake


def aged(age_of, *, lasting=True):
    return with_fields(lambda passes, index, at: {"tool_age_s": age_of(passes, index, at)}, lasting=lasting)


def own_length(passes, index, at):
    return passes[index].tool_age_s - (passes[index - 1].tool_age_s if index else 0)


def wrong_setting(factor):
    def fields_of(passes, index, at):
        settings = passes[index].settings
        name = next(name for name, value in settings.items() if not isinstance(value, str))
        return {"settings": {**settings, name: factor * settings[name]}}

    return fields_of


def with_sensors_of(index_of):
    """From the mistake on, each pass has the sensors of another of the tool's passes."""

    def mistake(tool, at):
        events = tool.clean[: at + 1]
        for index, own in enumerate(tool.clean[at + 1 :], at + 1):
            other = tool.clean[index_of(index, at)]
            events.append(replace(other, pass_=replace(own.pass_, indicators=other.pass_.indicators)))
        return events

    return mistake


def spike_then_reading(tool, at):
    return [*once(TRIPLED)(tool, at), Measurement(tool.clean[at].number, tool.wear_um(at))]


def dropped_digit(tool, at):
    return [*tool.clean, Measurement(tool.clean[at].number, tool.wear_um(at) / 10)]


def reading_for_a_later_pass(tool, at):
    later = tool.clean[min(2 * at + 1, len(tool.clean) - 1)].number
    return [*tool.clean, Measurement(later, tool.wear_um(at), posted_after=tool.clean[at].number)]


ANYWHERE = {
    "One pass tripled": once(TRIPLED),
    "One pass tripled, then a true reading": spike_then_reading,
    "One pass at a third": once(THIRD),
    "Sensors × 1.35 from then on": from_then_on(UP),
    "Sensors × 0.7 from then on": from_then_on(DOWN),
    "The load collapses": from_then_on(AIR),
    "One sensor dies": from_then_on(one_dead),
    "The data freezes": with_sensors_of(lambda index, at: at),
    UNPOSTED: with_sensors_of(lambda index, at: index - at - 1),
    "A reading with a digit dropped": dropped_digit,
    "A reading posted for a later pass": reading_for_a_later_pass,
}
WITH_AGES = {
    "Age in minutes": aged(lambda passes, index, at: passes[index].tool_age_s / 60),
    "Age at a quarter": aged(lambda passes, index, at: passes[index].tool_age_s / 4),
    "Age always 0": aged(lambda passes, index, at: 0.0),
    "Age stands still": aged(lambda passes, index, at: passes[max(at - 1, 0)].tool_age_s),
    "Age is each cut's own length": aged(own_length),
    "Age left out": aged(lambda passes, index, at: None),
    "One age ten times too high": aged(lambda passes, index, at: 10 * passes[index].tool_age_s, lasting=False),
}
WITH_SETTINGS = {
    "One setting 1,000 times too high, once": with_fields(wrong_setting(1000), lasting=False),
    "One setting 1,000 times too low": with_fields(wrong_setting(0.001), lasting=True),
}
WITH_SIGNALS = {"Twelve records in one file": once(twelve_records), "Only 50 samples": from_then_on(fifty_samples)}


def mistakes_for(tool):
    first = tool.rows[0]
    has_numbers = any(not isinstance(value, str) for value in first.pass_.settings.values())
    groups = [(WITH_AGES, first.pass_.tool_age_s is not None), (WITH_SETTINGS, has_numbers), (WITH_SIGNALS, first.file)]
    return ANYWHERE | {name: each for group, applies in groups if applies for name, each in group.items()}


def first_change(advice):
    return min((number for number, each in advice.items() if each.action == "change_now"), default=None)


def trials(tool, life_passes):
    numbers = [each.number for each in tool.clean]
    points = sorted({int(np.searchsorted(numbers, share * life_passes)) for share in POINTS_OF_LIFE})
    clean_change = first_change(tool.advice(tool.clean)) or numbers[-1]
    for name, mistake in mistakes_for(tool).items():
        for at in points:
            events, due = mistake(tool, at), clean_change
            if isinstance(reading := events[-1], Measurement):
                # A true reading may rightly put the change off.
                true = Measurement(reading.number, tool.wear_um(numbers.index(reading.number)), confirmed=True)
                due = max(due, first_change(tool.advice([*tool.clean, true])) or numbers[-1])
            if name == UNPOSTED:
                due += numbers[at]  # The edge that cuts is that much younger.
            deadline = due + max(1, int(SLACK_OF_LIFE * life_passes))
            advice = tool.advice([event for event in events if event.number <= deadline])
            flagged = [each.action in ("inspect", "change_now") for each in advice.values()]
            shown = flagged[min(at + PASSES_TO_SHOW, len(flagged) - 1) :]
            in_time = first_change(advice) is not None or deadline > numbers[-1]
            is_green = not in_time and not flagged[-1]
            overran = is_green and (first_change(tool.advice(events)) or math.inf) > life_passes
            yield Trial(name, numbers[at], in_time or all(shown), is_green, overran)


def clean_alarms(tool):
    """How many alarms begin, and how many passes are under one."""
    codes = [{reason.code for reason in each.reasons} & ALARMS for each in tool.advice(tool.clean).values()]
    begun = sum(bool(now and not before) for before, now in zip([set(), *codes], codes, strict=False))
    return Counter(begun=begun, held=sum(map(bool, codes)), passes=len(codes))


def doubts_change(tool, earlier, later):
    """Whether an edge of the `later` passes, counted anew after the `earlier` ones, is doubted to its end."""
    events = [replace(each, pass_=replace(each.pass_, number=at, tool_age_s=None)) for at, each in enumerate(later, 1)]
    advice = tool.advice(events, next_edge(tool.model, advance(local_graph(tool.model), tool.model, None, earlier)))
    return all("change_doubted" in {reason.code for reason in each.reasons} for each in advice.values())


def changes_not_made(tool, life_passes):
    """In the second half of life. Only sensors can show this mistake, and only once the loads have risen."""
    cuts = {sum(each.number <= share * life_passes for each in tool.clean) for share in (0.55, 0.8, 1)}
    found = [doubts_change(tool, tool.clean[:at], tool.clean[at:]) for at in cuts if 0 < at < len(tool.clean)]
    return Counter(caught=sum(found), not_made=len(found))


def true_changes(tools):
    """Each tool as the next edge of each other that was cut at its settings."""
    found = [
        doubts_change(new, old.clean, new.clean[:1])
        for old, new in permutations(tools, 2)
        if same_operation(old.clean[-1].pass_.settings, new.clean[0].pass_.settings)
    ]
    return Counter(true_doubted=sum(found), true_changes=len(found))


def doubted_readings(tool):
    readings = [Measurement(number, wear_um) for number, wear_um in tool.life.wear_um.items()]
    middle = readings[len(readings) // 2 :][:1]
    advice = tool.advice([*tool.clean, *middle])
    doubted = any(reason.code == "reading_doubted" for each in advice.values() for reason in each.reasons)
    return Counter(doubted=doubted, readings=len(middle))


def column_of(process, tools):
    ends = lives_of(process, [tool.life for tool in tools])
    safe, made, ended, changes = Counter(), Counter(), Counter(), true_changes(tools)
    for tool in (tool for tool in tools if ends.get(tool.life.tool)):
        changes += changes_not_made(tool, ends[tool.life.tool])
        for trial in trials(tool, ends[tool.life.tool]):
            made[trial.mistake] += 1
            safe[trial.mistake] += trial.is_safe
            ended.update(green=trial.is_green, overran=trial.overran)
            if not trial.is_safe:
                print(f"Unsafe: {tool.life.tool}, pass {trial.number}: {trial.mistake}.")
    clean = sum((clean_alarms(tool) + doubted_readings(tool) for tool in tools), Counter())
    return {name: f"{safe[name]} of {made[name]}" for name in made} | {
        "**Neither changed in time nor flagged by then**": f"{ended['green']:d} of {made.total()}",
        "… and changed only past the limit": f"{ended['overran']:d}",
        "A change posted but not made: flagged to the end": f"{changes['caught']} of {changes['not_made']}",
        "Clean: true changes doubted": f"{changes['true_doubted']} of {changes['true_changes']}",
        "Clean: alarms in 100 passes": f"{100 * clean['begun'] / clean['passes']:.1f}",
        "Clean: passes under an alarm": f"{clean['held'] / clean['passes']:.1%}",
        "Clean: true readings at mid-life doubted": f"{clean['doubted']} of {clean['readings']}",
    }


def held_out_bundles(folder):
    """For each tool, the bundle of a model that never saw it."""
    folds = train(folder.name, *load_lives([folder], PARAMS["features"]), PARAMS).folds
    return {life.tool: pack(fold.bundle) for fold in folds for life in fold.held_out}


def held_out_tools(folder, memory):
    bundles, (process, lives) = memory.cache(held_out_bundles)(folder), load_lives([folder], [])
    rows = [row for row in read_dataset(folder).rows if row.recorded]
    return process, [
        Tool(bundles[life.tool], life, [row for row in rows if row.pass_.tool == life.tool], memory)
        for life in lives
        if life.tool in bundles
    ]


def print_table(columns):
    print("\n| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for row in dict.fromkeys(row for column in columns.values() for row in column):
        print(f"| {row} | " + " | ".join(column.get(row, "") for column in columns.values()) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--cache", help="keeps models and features, for reruns after a change to the checks alone")
    arguments = parser.parse_args()
    memory = Memory(arguments.cache, verbose=0)
    print_table({folder.name: column_of(*held_out_tools(folder, memory)) for folder in arguments.datasets})


if __name__ == "__main__":
    main()
