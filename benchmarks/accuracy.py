"""The tables of docs/accuracy.md: the default model on held-out tools, beside the baselines.

python benchmarks/accuracy.py DATASET... [--stress]
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import local_graph, states_after
from toolwear.events import Measurement, Observation
from toolwear.features.extract import BASE_SETS
from toolwear.models.clock import count_age
from toolwear_training.fitting.clock import fit_clock
from toolwear_training.fitting.estimator import BLIND_MEMBERS, model_of
from toolwear_training.fitting.records import records_of, spaced
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.scoring.metrics import wear_figures
from toolwear_training.scoring.nested import LEAST_TOOLS, train
from toolwear_training.scoring.predictions import predictions_of

PARAMS = apply_preset(params_for(None, "") | {"candidates": []})
RESAMPLES = 1000
CLASS_FIGURES = [("severe_f1", "severe F1", ".2f"), ("accuracy", "accuracy", ".2f")]


def wear_table(process, lives, trained):
    served, baselines = trained.metrics["served"], trained.metrics["baselines"]
    age_only, rows = baselines["age_only"], trained.predictions
    calibration = trained.bundle.estimator.calibration
    weights = calibration.weights
    last_third = rows[rows.groupby("tool")["pass"].rank(pct=True) > 2 / 3]
    f1 = resampled(rows, lambda drawn: wear_figures(process, drawn.measured_um, drawn.estimate_um)["severe_f1"])
    return {
        "Tools, measured passes": f"{trained.metrics['tools']}, {trained.metrics['measured_passes']}",
        "**MAE, µm**": f"**{served['mae_um']:.1f}** ({resampled(rows, mae_um, '.0f')})",
        "… `age_only`": f"{age_only['mae_um']:.1f} ({resampled(joined(trained, 'age_only'), mae_um, '.0f')})",
        "… the median reading": shown(baselines["median"]["mae_um"]),
        "… a power law": shown(baselines["power_law"]["mae_um"]),
        "… extra trees on age and settings; and on every feature": "; ".join(map(shown, trees_mae_um(process, lives))),
        "RMSE, µm": shown(served["rmse_um"]),
        "**Coverage of the 90% interval**": f"**{served['coverage']:.0%}** ({resampled(rows, coverage, '.0%')})",
        "… in the last third of the lives": shown(coverage(last_third), ".0%"),
        "**Its mean width, µm**": f"**{served['width_um']:.0f}** ({resampled(rows, width_um, '.0f')})",
        "… `age_only`, width": shown(age_only["width_um"], ".0f"),
        "**Severe F1**": f"**{shown(served['severe_f1'], '.2f')}** ({f1})",
        "… `age_only`, F1": shown(age_only["severe_f1"], ".2f"),
        "Life used, and passes cut past it": life_used(served),
        "… by a count tuned to the same risk": life_used(baselines.get("fixed_count", {})),
        "Next pass, MAE in µm": shown(served["next_mae_um"], ".2f"),
        "… `same_as_now`": shown(baselines["same_as_now"]["next_mae_um"], ".2f"),
        "Weight of the members that read sensors": shown(
            1 - sum(weights.get(each, 0) for each in BLIND_MEMBERS), ".2f"
        ),
        "… of the GRU": shown(weights.get("gru", 0), ".2f"),
        "Weight of the forecast in the next pass": shown(calibration.forecast_weight, ".3f")
        if process.channels
        else "n/a",
    }


def methods_table(process, lives, trained):
    """Each registered method alone, on four groups of tools. In brackets is the life curve, on the same passes."""
    held_out, table = trained.bundle.methods.held_out, {}
    for name in sorted(held_out, key=lambda name: (name != "rnn", name == "forecast")):
        for key, label, form in [("mae_um", "MAE in µm", ".1f")] if name == "rnn" else CLASS_FIGURES:
            own, by_age = (shown(held_out[name][each], form) for each in (key, f"age_only_{key}"))
            table[f"`{name}`, {label}"] = f"{own} ({by_age})"
    return table


def field_table(process, lives, trained):
    """Each held-out tool again, by the model of its own fold, as a plant would present it."""
    tools = [(model_of(process, fold.estimator), life) for fold in trained.folds for life in fold.held_out]
    late = [predictions_of(model, kept(life, slice(len(life.observations) // 2, None))) for model, life in tools]
    sparse = [predictions_of(model, kept(life, slice(start, None, 10))) for model, life in tools for start in range(10)]
    corrected = pd.concat(after_a_measurement(model, life) for model, life in tools if life.wear_um)
    table = {}
    for name, rows in {"First half unseen": pd.concat(late), "One pass in ten": pd.concat(sparse)}.items():
        whole, blind = (mae_um(same_passes(joined(trained, each), rows)) for each in ("served", "age_only"))
        table[f"{name}: MAE (all seen; `age_only`)"] = f"{mae_um(rows):.1f} ({whole:.1f}; {blind:.1f})"
        table[f"{name}: coverage"] = shown(coverage(rows), ".0%")
    before = mae_um(same_passes(trained.predictions, corrected))
    return table | {
        "After one reading: MAE (without it)": f"{mae_um(corrected):.1f} ({before:.1f})",
        "After one reading: coverage": shown(coverage(corrected), ".0%"),
    }


def stress_table(process, lives, trained):
    """Trained and scored anew on worse data."""
    random, table = np.random.default_rng(0), {}
    short = [kept(life, spaced(np.arange(len(life.observations)), 5))[0] for life in lives]
    variants = {"Sensors are noise": [noise(life, random) for life in lives], "Five passes a tool": short}
    names = sorted(process.channels or lives[0].observations[0].pass_.indicators)
    variants["No sensors"] = [with_sensors(life, []) for life in lives]
    variants["A seventh of the sensors"] = [with_sensors(life, names[: math.ceil(len(names) / 7)]) for life in lives]
    if len(lives) >= 2 * LEAST_TOOLS:
        variants |= {"Every second tool": lives[::2], "The other tools": lives[1::2]}
    for name, changed in variants.items():
        metrics = train("", process, changed, PARAMS | {"explained": None}).metrics
        served, baselines = metrics["served"], {key: each.get("mae_um") for key, each in metrics["baselines"].items()}
        plain_um = min(baselines["median"], baselines["power_law"], *trees_mae_um(process, changed))
        table[name] = f"{served['mae_um']:.1f} ({baselines['age_only']:.1f}; {plain_um:.1f}), {served['coverage']:.0%}"
    return table | {"Changed half-way, and measured only then": cut_off(process, lives)}


def cut_off(process, lives):
    """As in a plant that changes on a count. The passes before are scored on the readings that training never had."""
    halves = []
    for life in (life for life in lives if any(life.wear_um)):
        number = middle_reading(life)
        for half in kept(life, [each.number <= number for each in life.observations]):
            halves.append(replace(half, wear_um={number: life.wear_um[number]}))
    rows = train("", process, halves, PARAMS | {"explained": None}).predictions
    wear_um = {life.tool: life.wear_um for life in lives}
    rows["measured_um"] = [wear_um[tool].get(at, np.nan) for tool, at in zip(rows["tool"], rows["pass"], strict=True)]
    return f"{mae_um(rows):.1f}, {coverage(rows):.0%}"


def trees_mae_um(process, lives):
    """Of scikit-learn's extra trees, each tool held out: on age and settings; and on every feature and its rise too."""
    records, tools = [each for each in records_of(lives, BASE_SETS) if np.isfinite(each.wear_um).any()], []
    clock = fit_clock(process, records)
    for record in records:
        ages, values = count_age(clock, None, record.matrix.passes), np.nan_to_num(record.matrix.values).clip(-1e9, 1e9)
        rows = np.column_stack([ages.age, ages.settings, values, values - np.median(values[:3], axis=0)])
        tools.append(np.column_stack([record.wear_um, rows])[np.isfinite(record.wear_um)])
    found = []
    for columns in (slice(1, 2 + len(clock.settings)), slice(1, None)):
        errors_um = []
        for test in tools:
            known = np.concatenate([each[spaced(np.arange(len(each)), 30)] for each in tools if each is not test])
            forest = ExtraTreesRegressor(50, min_samples_leaf=2, random_state=0).fit(known[:, columns], known[:, 0])
            errors_um.append(np.abs(forest.predict(test[:, columns]) - test[:, 0]))
        found.append(np.concatenate(errors_um).mean())
    return found


def life_used(figures):
    return f"{shown(figures.get('life_used'), '.0%')}, {shown(figures.get('overrun_passes'), '.0f')}"


def middle_reading(life):
    middle = (life.observations[0].number + life.observations[-1].number) / 2
    return min(life.wear_um, key=lambda each: abs(each - middle))


def after_a_measurement(model, life):
    """The later passes of a tool whose reading nearest the middle of its record is known."""
    number = middle_reading(life)
    events = sorted([*life.observations, Measurement(number, life.wear_um[number])], key=lambda each: each.number)
    rows = [
        (life.tool, event.number, life.wear_um.get(event.number, np.nan), *answer(model, state)["wear_um"].values())
        for event, state in zip(events, states_after(local_graph(model), model, None, events), strict=True)
        if isinstance(event, Observation) and event.number > number
    ]
    return pd.DataFrame(rows, columns=["tool", "pass", "measured_um", "estimate_um", "low_um", "high_um"])


def kept(life, which):
    at = np.arange(len(life.observations))[which]
    observations, excerpts = tuple(life.observations[each] for each in at), tuple(life.excerpts[each] for each in at)
    return [replace(life, observations=observations, excerpts=excerpts)] if len(at) else []


def noise(life, random):
    """Every feature is replaced by a gain of the tool's own and noise, 10% each."""
    gains = {}

    def drawn(values):
        return {name: gains.setdefault(name, random.lognormal(0, 0.1)) * random.lognormal(0, 0.1) for name in values}

    observations = [
        Observation(replace(each.pass_, indicators=drawn(each.pass_.indicators)), drawn(each.features))
        for each in life.observations
    ]
    return replace(life, observations=tuple(observations), excerpts=(None,) * len(observations))


def with_sensors(life, names):
    """With these indicators, and the features of these channels, alone."""

    def only(values):
        return {key: value for key, value in values.items() if set(key.split("/")) & set(names)}

    observations = [
        Observation(replace(each.pass_, indicators=only(each.pass_.indicators)), only(each.features))
        for each in life.observations
    ]
    return replace(life, observations=tuple(observations), excerpts=(None,) * len(observations))


def joined(trained, which):
    return pd.concat(getattr(fold, which) for fold in trained.folds if fold.held_out)


def same_passes(rows, others):
    return rows.merge(others[["tool", "pass"]].astype({"pass": int}))


def mae_um(rows):
    return (rows.estimate_um - rows.measured_um).abs().mean()


def coverage(rows):
    return rows.measured_um.between(rows.low_um, rows.high_um)[rows.measured_um.notna()].mean()


def width_um(rows):
    return (rows.high_um - rows.low_um)[rows.measured_um.notna()].mean()


def resampled(rows, figure, form=".2f"):
    """The middle 90% of a figure over tools drawn with replacement."""
    rows = rows.dropna(subset="measured_um")[["tool", "measured_um", "estimate_um", "low_um", "high_um"]]
    tools, random = list(rows.groupby("tool").indices.values()), np.random.default_rng(0)
    draws = random.integers(len(tools), size=(RESAMPLES, len(tools)))
    values = pd.Series([figure(rows.take(np.concatenate([tools[at] for at in draw]))) for draw in draws], dtype=float)
    return "–".join(shown(each, form) for each in values.quantile([0.05, 0.95]))


def shown(value, form=".1f"):
    return "n/a" if pd.isna(value) else format(value, form)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument(
        "--stress", action="store_true", help="also train on useless sensors, and on fewer sensors, passes and tools"
    )
    arguments = parser.parse_args()
    tables = {table: {} for table in (wear_table, methods_table, field_table, *[stress_table] * arguments.stress)}
    for folder in arguments.datasets:
        process, lives = load_lives([folder], PARAMS["features"])
        trained = train(folder.name, process, lives, PARAMS)
        if not trained.folds:
            raise SystemExit(f"{folder}: {' '.join(trained.bundle.needs)}")
        for table, columns in tables.items():
            columns[folder.name + " (simulated)" * process.simulated] = table(process, lives, trained)
    for columns in tables.values():
        print("\n| | " + " | ".join(columns) + " |\n" + "|---" * (len(columns) + 1) + "|")
        for row in dict.fromkeys(row for column in columns.values() for row in column):
            print(f"| {row} | " + " | ".join(str(column.get(row, "n/a")) for column in columns.values()) + " |")


if __name__ == "__main__":
    main()
