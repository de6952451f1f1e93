"""`toolwear drift`."""

import argparse
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from toolwear.errors import InputError


def drift_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="a dataset folder")
    parser.add_argument("--process", required=True, help="the process whose model holds the training reference")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write Evidently's report")


def run_drift(arguments: argparse.Namespace) -> None:
    from toolwear.datasets.dataset import read_dataset
    from toolwear.drift.check import check, combined
    from toolwear.drift.history import episodes, passes_by_machine
    from toolwear.drift.reference import reference_from
    from toolwear.offline import load

    model = load(".", arguments.process).model
    reference, process = reference_from(model.bundle.drift), model.process
    machines = passes_by_machine(read_dataset(arguments.dataset, process, wear=False))
    verdict = combined([check(reference, process, passes, machine) for machine, passes in machines.items()])
    everything = [each for passes in machines.values() for each in passes]
    if verdict.status == "too_few_passes":
        verdict = check(reference, process, everything)
    found = [asdict(each) for passes in machines.values() for each in episodes(reference, process, passes)]
    result = {"process": arguments.process, "model": model.version, **asdict(verdict), "episodes": found}
    print(json.dumps(result) if arguments.json else _text(result))
    if arguments.html:
        from toolwear.drift.report import html_report

        shown = machines.get(verdict.features[0].machine, everything) if verdict.features else everything
        try:
            arguments.html.write_text(html_report(reference, shown), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{arguments.html} can't be written: {error.strerror}. Choose another place.") from error


def _text(result: dict[str, Any]) -> str:
    notes = [(each, each["message"]) for each in result["features"] + result["missing"]]
    notes += [
        (each, "{setting} is new in {passes} passes: {value!r}.".format(**each)) for each in result["new_settings"]
    ]
    notes += [
        (each, "From {0[0]} pass {0[1]} to {1[0]} pass {1[1]}: {2}.".format(each["first"], each["last"], channels))
        for each in result["episodes"]
        if (channels := ", ".join(each["channels"]))
    ]
    lines = [f"  {each['machine']}: {note}" if each["machine"] else f"  {note}" for each, note in notes]
    return "\n".join(["{status}: the latest {passes} passes, against {model}.".format(**result), *lines])
