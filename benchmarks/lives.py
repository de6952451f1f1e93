"""The tables of docs/lives.md: remaining life, notice, and what readings buy. Every tool is held out in turn.

python benchmarks/lives.py DATASET... [--judged-only]
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import advance, local_graph, states_after, with_forecast
from toolwear.assessment.policy import NAMES, policy_of
from toolwear.events import Measurement, in_order
from toolwear.models.lives import Evidence
from toolwear.models.model import Model
from toolwear_training.life import ends_of
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.scoring.metrics import advice_figures, first_passes, lives_of, remaining_figures
from toolwear_training.scoring.nested import train

PARAMS = apply_preset(params_for(None, "") | {"candidates": []})
QUARTERS = (0.25, 0.5, 0.75)
OTHER_LIMITS = (0.8, 0.9, 1.1)
"""As shares of a set's own limit. Each ends the same tools at other passes."""
INTERVALS = 40
"""Even intervals between readings are tried in so many steps, from the longest life down to one pass."""


def as_judged(process, lives):
    """As a plant with no microscope has them: a tool is taken out `worn` after its first pass past the limit."""
    ends, judged_lives = ends_of(process, lives), []
    for life in lives:
        end = ends[life.tool]
        last = end.passes + end.ended
        if kept := sum(each.number <= last for each in life.observations):
            judged = {last: "worn" if end.ended else "good"}
            cut = {"observations": life.observations[:kept], "excerpts": life.excerpts[:kept]}
            judged_lives.append(replace(life, **cut, wear_um={}, judged=judged))
    return replace(process, severe_above_um=None, medium_above_um=None), judged_lives


def life_table(trained):
    served, baselines = trained.metrics["served"], trained.metrics["baselines"]
    return {
        "Tools, of which ended": f"{trained.metrics['tools']}, {trained.metrics['tools_past_limit']}",
        "**Error of the passes left**": f"**{served['remaining_error']:.1%}**",
        "… without sensors": f"{baselines.get('age_only', served)['remaining_error']:.1%}",
        "… by the median life": f"{baselines['median_life']['remaining_error']:.1%}",
        "Coverage of its 90% interval": f"{served['remaining_coverage']:.0%}",
        "Advises": NAMES[policy_of(Model("", trained.process, trained.bundle)).rule].removeprefix("the "),
        "Life used, passes past it": used(served),
        "… by the best count": used(baselines["fixed_count"]),
        "… by the model without sensors": used(baselines.get("age_only", served)),
        "Tools that ended before their change": str(ended_early(trained)),
        "False changes; by the best count": "; ".join(
            f"{each['false_changes']:.0f}" for each in (served, baselines["fixed_count"])
        ),
        **notice_table(trained),
    }


def ended_early(trained):
    rows = trained.predictions
    due = first_passes(rows, rows["action"] == "change_now")
    return sum(end.ended and due.get(tool, np.inf) > end.passes for tool, end in trained.ends.items())


def other_limits_table(name, process, lives):
    """With judgements only. Each figure is a mean over the limits at which enough tools ended."""
    rows = []
    for share in OTHER_LIMITS:
        moved = replace(process, severe_above_um=share * process.limit_um, medium_above_um=None)
        metrics = train(name, *as_judged(moved, lives), PARAMS).metrics
        served, baselines = metrics["served"], metrics["baselines"]
        if served["remaining_error"] is not None:
            rules = served, baselines.get("age_only", served), baselines["median_life"]
            rows.append([*(each["remaining_error"] for each in rules), served["remaining_coverage"]])
    if not rows:
        return {}
    error, blind, by_median, coverage = np.mean(rows, axis=0)
    return {
        "**Error of the passes left**": f"**{error:.1%}**",
        "… without sensors": f"{blind:.1%}",
        "… by the median life": f"{by_median:.1%}",
        "Coverage of its 90% interval": f"{coverage:.0%}",
    }


def notice_table(trained):
    rows = trained.predictions
    firsts = rows.groupby("tool").head(1).query("`pass` == 1")
    planned, due = (first_passes(rows, rows["action"] == action) for action in ("plan_change", "change_now"))
    notices = [number - planned[tool] for tool, number in due.items() if planned.get(tool, number) < number]
    warned = first_passes(rows, rows["warned"])
    unplanned = {tool: number for tool, number in due.items() if planned.get(tool, number) >= number}
    under_inspect = sum(warned.get(tool, number) < number for tool, number in unplanned.items())
    at_once = [trained.ends[tool] for tool, number in unplanned.items() if number == 1]
    worn_at_once = sum(end.ended and not end.passes for end in at_once)
    return {
        "`plan_change` on the first pass": f"{(firsts['action'] == 'plan_change').sum()} of {len(firsts)}",
        "`plan_change` before `change_now`": f"{len(notices)} of {len(due)}",
        "… median notice, passes": f"{np.median(notices):.0f}" if notices else "–",
        "Of the rest: the notice came under `inspect`": str(under_inspect),
        "… `change_now` at pass 1, past the life": str(worn_at_once),
        "… `change_now` at pass 1, within it": str(len(at_once) - worn_at_once),
    }


def with_quarterly_readings(trained, lives):
    """Each tool's own readings nearest to a quarter, a half and three quarters of its life are posted."""
    rows, ends = [], lives_of(trained.process, lives)
    for model, life, passes in held_out(trained):
        if end := ends.get(life.tool):
            read = {min(life.wear_um, key=lambda number: abs(number - share * end)) for share in QUARTERS}
            events = in_order([*passes, *(Measurement(number, life.wear_um[number]) for number in read)])
            after_pass = {state.number: state for state in states_after(local_graph(model), model, None, events)}
            lefts = {each.number: answer(model, after_pass[each.number])["remaining_passes"] for each in passes}
            rows += [(life.tool, number, left["estimate"], left["low"], left["high"]) for number, left in lefts.items()]
    frame = pd.DataFrame(rows, columns=["tool", "pass", "remaining_passes", "remaining_low", "remaining_high"])
    figures = remaining_figures(trained.process, lives, frame)
    shown = f"{figures['remaining_error']:.1%}, {figures['remaining_coverage']:.0%}"
    return {"With a reading at each quarter: error, coverage": shown}


def measuring_table(trained, lives):
    """Empty unless most passes were measured."""
    if trained.metrics["measured_passes"] < len(trained.predictions) / 2:
        return {}
    names = ("No reading", "**Where `worth_measuring` asks**", "At even intervals, at least as many")
    runs = zip(names, ways_to_measure(trained, lives), strict=True)
    return {name: f"{run['readings']:.0f}: {used(run)}" for name, run in runs}


def ways_to_measure(trained, lives):
    """Never; where the remark asks; and at the longest even interval that takes as many readings, or else each pass."""
    tools, longest = list(held_out(trained)), max(lives_of(trained.process, lives).values())
    never = run_to_change(trained.process, tools, lambda given, last_read: False)
    asked = run_to_change(trained.process, tools, is_asked)
    for interval in np.unique(np.geomspace(1, longest, INTERVALS).round())[::-1]:
        even = run_to_change(trained.process, tools, partial(is_due, interval))
        if even["readings"] >= asked["readings"]:
            break
    return never, asked, even


def is_asked(given, last_read):
    return any(reason["code"] == "worth_measuring" for reason in given["reasons"])


def is_due(interval, given, last_read):
    return given["pass"] - last_read >= interval


def run_to_change(process, tools, wants_reading):
    changes, readings = {}, 0
    for model, life, passes in tools:
        graph, state, last_read = local_graph(model), None, 0
        for each in passes:
            state = advance(graph, model, state, [each])
            given = answer(model, state)
            if each.number in life.wear_um and wants_reading(given, last_read):
                state = advance(graph, model, state, [Measurement(each.number, life.wear_um[each.number], True)])
                given, last_read, readings = answer(model, state), each.number, readings + 1
            if given["action"] == "change_now":
                changes[life.tool] = each.number
                break
    return advice_figures(process, [life for _, life, _ in tools], changes) | {"readings": readings}


def held_out(trained):
    """Each tool with its passes, and a model that never saw it. With no evidence, the model of wear advises."""
    for fold in trained.folds:
        model = Model("held-out", trained.process, replace(fold.bundle, evidence=Evidence()))
        for life in fold.held_out:
            both = zip(life.observations, life.excerpts, strict=True)
            yield model, life, [with_forecast(local_graph(model), model, *each) for each in both]


def used(figures):
    return f"{figures['life_used']:.0%}, {figures['overrun_passes']:.0f}"


def print_table(title, columns):
    print(f"\n| {title} | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
    for row in dict.fromkeys(row for column in columns.values() for row in column):
        print(f"| {row} | " + " | ".join(column.get(row, "–") for column in columns.values()) + " |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--judged-only", action="store_true", help="train no model of wear, which takes longest")
    arguments = parser.parse_args()
    judged, other_limits, read, measuring = {}, {}, {}, {}
    for folder in arguments.datasets:
        process, lives = load_lives([folder], PARAMS["features"])
        name = folder.name + " (simulated)" * process.simulated
        judged[name] = life_table(train(name, *as_judged(process, lives), PARAMS))
        if process.severe_above_um:
            other_limits[name] = other_limits_table(name, process, lives)
        if process.severe_above_um and not arguments.judged_only:
            trained = train(name, process, lives, PARAMS)
            read[name] = life_table(trained) | with_quarterly_readings(trained, lives)
            measuring[name] = measuring_table(trained, lives)
    tables = {
        "Judgements only": judged,
        "At other limits": other_limits,
        "With readings": read,
        "Readings: life used, passes past it": measuring,
    }
    for title, columns in tables.items():
        if any(columns.values()):
            print_table(title, {name: column for name, column in columns.items() if column})


if __name__ == "__main__":
    main()
