"""Assessments on standard output."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from tqdm import tqdm

_HEADINGS = ("tool", "pass", "wear µm (90%)", "condition", "next µm", "passes left", "action", "reasons")


def print_assessments(assessments: Iterable[Mapping[str, Any]], as_json: bool) -> None:
    if as_json:
        for assessment in assessments:
            tqdm.write(json.dumps(assessment))
        return
    rows = [_HEADINGS, *map(_cells, assessments)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def _cells(assessment: Mapping[str, Any]) -> tuple[str, ...]:
    wear = ("-",) * 4
    if assessment["wear_um"]:
        ahead_um = assessment["next_pass"]["wear_um"]["estimate"]
        left = _range(assessment["remaining_passes"])
        wear = (_range(assessment["wear_um"]), assessment["condition"]["label"], f"{ahead_um:.0f}", left)
    tool = assessment["tool"] if assessment["tool"].isprintable() else repr(assessment["tool"])
    codes = dict.fromkeys(reason["code"] for reason in assessment["reasons"])
    return (tool, str(assessment["pass"]), *wear, assessment["action"], ", ".join(codes))


def _range(interval: Mapping[str, float | None]) -> str:
    shown = {key: "?" if value is None else f"{value:.0f}" for key, value in interval.items()}
    return "{estimate} ({low} to {high})".format(**shown)
