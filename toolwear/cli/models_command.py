"""`toolwear models`: the registry. A running server follows it from its next pass."""

import argparse
import dataclasses
import json
import sys
from datetime import UTC, datetime

from toolwear.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("verb", nargs="?", choices=["list", "promote", "rollback"], default="list")
    parser.add_argument("target", nargs="?", metavar="NAME", help="the version to promote, or the process to roll back")
    parser.add_argument("--process", help="only this process")
    parser.add_argument("--json", action="store_true", help="list one JSON object a line")


def run(arguments: argparse.Namespace) -> None:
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
