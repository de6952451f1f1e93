"""`toolwear drift`."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING

from toolwear.errors import InputError
from toolwear.text.names import listing

if TYPE_CHECKING:
    from toolwear.drift.history import Episode
    from toolwear.drift.verdict import Verdict


def drift_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="a dataset folder")
    parser.add_argument("--process", required=True, help="the process whose model holds the training reference")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write the report, as a page")


def run_drift(arguments: argparse.Namespace) -> None:
    import msgspec

    from toolwear.datasets.dataset import read_dataset
    from toolwear.drift.check import check, of_process
    from toolwear.drift.history import by_machine, episodes, played
    from toolwear.drift.reference import reference_of
    from toolwear.offline import load

    model = load(".", arguments.process).model
    reference, process = reference_of(model.bundle), model.process
    everything = played(model, read_dataset(arguments.dataset, process, wear=False))
    machines = by_machine(everything)
    verdict = of_process(
        [check(reference, process, each) for each in machines], lambda: check(reference, process, everything)
    )
    earlier = [episode for each in machines for episode in episodes(reference, process, each)]
    named = {"process": arguments.process, "model": model.version}
    if arguments.json:
        print(json.dumps(msgspec.to_builtins(named | verdict.reply() | {"episodes": earlier})))
    else:
        print(_text(verdict, model.version, earlier))
    if arguments.html:
        from toolwear.drift.report import html_report

        try:
            arguments.html.write_text(html_report(verdict, **named), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{arguments.html} can't be written: {error.strerror}. Choose another place.") from error


def _text(verdict: "Verdict", version: str, earlier: "list[Episode]") -> str:
    from toolwear.drift.verdict import on_machine

    notes = [on_machine(each.machine, each.message) for each in (*verdict.features, *verdict.missing)]
    notes += [on_machine(each.machine, each.message) for each in verdict.new_settings]
    notes += [*verdict.not_counted, *verdict.not_compared]
    for each in earlier:
        (first_tool, first), (last_tool, last) = each.first, each.last
        span = f"From {first_tool} pass {first} to {last_tool} pass {last}"
        notes.append(on_machine(each.machine, f"{span}: {', '.join(each.channels)}."))
    if verdict.not_watched:
        notes.append(f"Checked only for faults: {listing(verdict.not_watched)}.")
    heading = f"{verdict.status}: the latest {verdict.passes} passes, against {version}."
    return "\n".join([heading, *(f"  {note}" for note in notes)])
