"""Writes the pages of the reference whose facts live in the code: `python -m tests.reference`."""

import argparse
import importlib
import re
from pathlib import Path
from types import SimpleNamespace

from prometheus_client.metrics import MetricWrapperBase

from toolwear.cli.main import COMMANDS
from toolwear.collect.metrics import Metrics
from toolwear_services.monitoring import gauges, metrics

FOLDER = Path(__file__).parents[1] / "docs/reference"
NOTICE = "<!-- Written by `python -m tests.reference`. Change the code, and run that. -->"


def table(headings, rows):
    first, *others = (f"| {' | '.join(row)} |" for row in (headings, *rows))
    return "\n".join([first, "|---" * len(headings) + "|", *others])


def arguments_of(command):
    """A line for each argument of a command, under the title and description of its group."""
    parser = argparse.ArgumentParser(add_help=False)
    getattr(importlib.import_module(f"toolwear.cli.{COMMANDS[command][0]}"), f"{command}_arguments")(parser)
    groups = {}
    for group in parser._action_groups:
        is_plain = group in (parser._positionals, parser._optionals)
        title = "" if is_plain else f"{group.title[0].upper()}{group.title[1:]}. {group.description or ''}".strip()
        for action in group._group_actions:
            meaning = f": {action.help % vars(action)}" if action.help else ""
            groups.setdefault(title, []).append(f"- `{spelling(action)}`{meaning}")
    return groups


def spelling(action):
    value = action.metavar or "|".join(action.choices or ()) or action.dest.upper()
    value = f"[{value}]" if action.nargs == "?" else value
    return " ".join(action.option_strings if action.nargs == 0 else [*action.option_strings, value])


def commands_page():
    parts = ["# Commands", NOTICE, "A command that fails says why, and exits with 2. `--help` prints what is below."]
    shown_under = {}
    for command, (_, summary) in COMMANDS.items():
        parts += [f"## toolwear {command}", f"{summary}."]
        groups = {} if command == "stage" else arguments_of(command)  # Only DVC calls that one.
        for title, lines in groups.items():
            first = shown_under.setdefault((title, *lines), command) if title else command
            if first != command:
                parts.append(f"{title.split('.')[0]}: as for [`{first}`](#toolwear-{first}).")
            else:
                parts += [title, "\n".join(lines)]
    return "\n\n".join(filter(None, parts)) + "\n"


def metric_row(name, kind, labels, meaning):
    name = name.removeprefix("toolwear_") + ("_total" if kind == "counter" else "")
    return [f"`{name}`", ", ".join(labels), meaning.rstrip(".")]


def labels_of_gauge(name):
    """A gauge's labels stand only where its samples are made. Those that are yielded are of one process."""
    yielded, labels = re.search(rf'(yield )?"{name}", {{(.*?)}}', Path(gauges.__file__).read_text()).groups()
    return ["process"] * bool(yielded) + re.findall(r'"(\w+)":', labels)


def metrics_page():
    headings = ["Metric", "Labels", "Is"]
    traffic = [
        metric_row(family.name, family.type, each._labelnames, family.documentation)
        for each in vars(metrics).values()
        if isinstance(each, MetricWrapperBase)
        for family in each.describe()
    ]
    state = [metric_row(name, "gauge", labels_of_gauge(name), meaning) for name, meaning in gauges.GAUGES.items()]
    families = Metrics([], SimpleNamespace(backlog=dict)).collect()
    collector = [metric_row(each.name, each.type, [], each.documentation)[::2] for each in families]
    return f"""# Metrics

{NOTICE}

Every name begins with `toolwear_`. Tool names are never labels. At most {gauges.MOST_MACHINES} machines of a process
are labels, and the rest are `other`. The [runbooks](../runbooks.md) explain the alerts that read them.

## The server

They are at `/metrics`. If the server has keys, give Prometheus a read key. Each gateway counts its own traffic, so
combine these with `sum`:

{table(headings, traffic)}

Every gateway reports the same state. Combine these with `max`, or the next change with `min`:

{table(headings, state)}

## The collector

They are at `http://127.0.0.1:3002/metrics`. Each has the label `machine`.

{table(headings[::2], collector)}

## Dashboards

*Tool health*, *Drift and model quality* and *Service health* are in `deploy/grafana/dashboards/`. To change one, edit
and run `deploy/grafana/dashboards.py`.
"""


PAGES = {"commands.md": commands_page, "metrics.md": metrics_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (FOLDER / name).write_text(page(), encoding="utf-8")
