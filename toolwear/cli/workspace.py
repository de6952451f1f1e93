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
from typing import TYPE_CHECKING, Any

from toolwear.cli.tables import text_table
from toolwear.errors import BundleError, InputError

if TYPE_CHECKING:
    from toolwear.store import Store

_NEXT_STEPS = """\
With no data yet, follow a machine, and give its tools their lives on the page:
  toolwear serve
  toolwear collect ADDRESS --name MACHINE    # in a second terminal
With recorded passes:
  toolwear add DATASET
  dvc repro"""


def init_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="made if it doesn't exist")


def run_init(arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.template import create_workspace
    from toolwear_training.pipeline.workspace import init_git

    create_workspace(arguments.folder)
    init_git(arguments.folder)
    folder = shlex.quote(str(arguments.folder))
    print(f"Made a workspace. Next:\n  cd {folder}\n{_NEXT_STEPS}", file=sys.stderr)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder with process.yaml")
    parser.add_argument("--name", metavar="P", help="the process's name (default: the folder's)")


def run_add(arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.adding import add_dataset

    # macOS spells a folder's umlauts as two characters.
    name = unicodedata.normalize("NFC", arguments.name or Path(os.path.normpath(arguments.dataset.absolute())).name)
    rows = add_dataset(Path(), arguments.dataset, name).rows
    if not rows:
        print(
            f"data/{name} is served, by the rules of its process.yaml. "
            "Once edges have ended, `toolwear retrain` learns from them.",
            file=sys.stderr,
        )
        return
    tools, passes = len({row.pass_.tool for row in rows}), sum(row.recorded for row in rows)
    seen = f"{sum(row.wear_um is not None for row in rows)} measured"
    if judged := sum(row.judged is not None for row in rows):
        seen += f", {judged} judged"
    print(f"data/{name}: {tools} tools, {passes} passes, {seen}. Train with `dvc repro`.", file=sys.stderr)


def remove_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("process", metavar="PROCESS")


def run_remove(arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.adding import remove_process

    name = unicodedata.normalize("NFC", arguments.process)
    remove_process(Path(), name)
    print(f"{name} is no longer trained or served. `toolwear add data/{name}` brings it back.", file=sys.stderr)


def models_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("verb", nargs="?", choices=["list", "promote", "rollback"], default="list")
    parser.add_argument("target", nargs="?", metavar="NAME", help="the version to promote, or the process to roll back")
    parser.add_argument("--process", help="only this process")
    parser.add_argument("--json", action="store_true", help="list one JSON object a line")


def run_models(arguments: argparse.Namespace) -> None:
    from toolwear.store import open_store, registry

    store = open_store()
    target = arguments.target or arguments.process
    if arguments.verb == "list":
        _list_models(store, target, arguments.json)
        return
    if arguments.verb == "promote":
        if arguments.target is None:
            raise InputError("Name the version to promote, as `toolwear models list` shows it.")
        short = arguments.process and ":" not in target
        version = f"{arguments.process}:{target}" if short else target
        registry.promote(store, version)
        print(f"{version} serves.", file=sys.stderr)
    else:
        known = registry.names(store)
        if target is None and len(known) != 1:
            raise InputError(f"Name the process to roll back: {', '.join(known) or 'none has a model yet'}.")
        version = registry.rollback(store, target or known[0])
        print(f"{version} serves again.", file=sys.stderr)

    name = version.rpartition(":")[0]
    if Path("models", f"{name}.json").exists():
        from toolwear_training.pipeline.register import follow_registry

        follow_registry(Path(), store, name)
        print("For clones to follow: dvc repro, dvc push, and commit.", file=sys.stderr)


def _list_models(store: "Store", name: str | None, as_json: bool) -> None:
    from toolwear.store import registry

    rows = []
    for entry in registry.versions(store, name):
        registered_at = f"{datetime.fromtimestamp(entry.registered_at, UTC):%Y-%m-%dT%H:%M:%SZ}"
        in_force = _policy_fields(store, entry.process) if entry.serving else {"basis": None, "why": None, "needs": []}
        rows.append(dataclasses.asdict(entry) | {"registered_at": registered_at} | in_force)
    if not rows:
        print("No model is registered. Run `dvc repro`.", file=sys.stderr)
    elif as_json:
        print(*map(json.dumps, rows), sep="\n")
    else:
        print(text_table(("version", "serving", "registered", "tools", "MAE µm", "verdict"), map(_cells, rows)))
        for row in (row for row in rows if row["serving"]):
            advises = f"advises by {row['basis']}" if row["basis"] else "gives no advice"
            print(f"\n{row['process']} {advises}. {row['why']}", *row["needs"], sep="\n  ")


def _policy_fields(store: "Store", name: str) -> dict[str, Any]:
    """Which rule advises under today's rules, why, and what data would change that."""
    from toolwear.assessment.policy import policy_of
    from toolwear.store import registry
    from toolwear.value.evidence import life_evidence

    try:
        model = registry.serving_model(store, name)
    except BundleError as error:  # The list is where one looks for another model to promote.
        return {"basis": None, "why": str(error), "needs": []}
    policy, proposal = policy_of(model), life_evidence(store.database, name, model).proposal
    return {"basis": policy.basis, "why": policy.why, "needs": policy.needs_with(proposal)}


def _cells(row: dict[str, Any]) -> list[object]:
    mae_um = None if row["mae_um"] is None else f"{row['mae_um']:.1f}"
    serving = "yes" if row["serving"] else "no"
    return [row["version"], serving, row["registered_at"], row["tools"], mae_um, row["verdict"]]
