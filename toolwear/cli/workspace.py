"""The commands that manage a workspace, its processes and their models."""

import argparse
import dataclasses
import json
import os
import shlex
import sys
import unicodedata
from datetime import UTC, datetime
from pathlib import Path

from toolwear.errors import InputError


def init_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="made if it doesn't exist")


def run_init(arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.workspace import create_workspace

    create_workspace(arguments.folder)
    folder = shlex.quote(str(arguments.folder))
    print(f"Made a workspace. Next:\n  cd {folder}\n  toolwear add DATASET\n  dvc repro", file=sys.stderr)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder with process.yaml")
    parser.add_argument("--name", metavar="P", help="the process's name (default: the folder's)")


def run_add(arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.adding import add_dataset

    # macOS spells a folder's umlauts as two characters.
    name = unicodedata.normalize("NFC", arguments.name or Path(os.path.normpath(arguments.dataset.absolute())).name)
    rows = add_dataset(Path(), arguments.dataset, name).rows
    tools, measured = len({row.pass_.tool for row in rows}), sum(row.wear_um is not None for row in rows)
    passes = sum(row.recorded for row in rows)
    print(f"data/{name}: {tools} tools, {passes} passes, {measured} measured. Train with `dvc repro`.", file=sys.stderr)


def models_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("verb", nargs="?", choices=["list", "promote", "rollback"], default="list")
    parser.add_argument("target", nargs="?", metavar="NAME", help="the version to promote, or the process to roll back")
    parser.add_argument("--process", help="only this process")
    parser.add_argument("--json", action="store_true", help="list one JSON object a line")


def run_models(arguments: argparse.Namespace) -> None:
    from toolwear.store import open_store, registry

    store = open_store()
    target = arguments.target or arguments.process
    if arguments.verb == "promote":
        if arguments.target is None:
            raise InputError("Name the version to promote, as `toolwear models list` shows it.")
        short = arguments.process and ":" not in target
        version = f"{arguments.process}:{target}" if short else target
        registry.promote(store, version)
        print(f"{version} serves.", file=sys.stderr)
    elif arguments.verb == "rollback":
        known = registry.names(store)
        if target is None and len(known) != 1:
            raise InputError(f"Name the process to roll back: {', '.join(known) or 'none has a model yet'}.")
        print(f"{registry.rollback(store, target or known[0])} serves again.", file=sys.stderr)
    else:
        _show([dataclasses.asdict(version) for version in registry.versions(store, target)], arguments.json)


def _show(rows: list[dict], as_json: bool) -> None:
    if not rows:
        print("No model is registered. Run `dvc repro`.", file=sys.stderr)
        return
    table = [("version", "serving", "registered", "tools", "MAE µm", "verdict")]
    for row in rows:
        row["registered_at"] = f"{datetime.fromtimestamp(row['registered_at'], UTC):%Y-%m-%dT%H:%M:%SZ}"
        mae = "-" if row["mae_um"] is None else f"{row['mae_um']:.1f}"
        serving = "yes" if row["serving"] else "no"
        table.append((row["version"], serving, row["registered_at"], str(row["tools"]), mae, row["verdict"]))
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = map(json.dumps, rows) if as_json else ("  ".join(map(str.ljust, line, widths)).rstrip() for line in table)
    print(*lines, sep="\n")
