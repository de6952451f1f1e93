"""The commands that assess a dataset: in this process, or through a server."""

import argparse
import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tqdm import tqdm

from toolwear.cli.tables import text_table
from toolwear.errors import InputError

if TYPE_CHECKING:
    from toolwear.client import Client
    from toolwear.process import Process

FIRST_CALL_PATIENCE_S = 5
_HEADINGS = ("tool", "pass", "wear µm (90%)", "condition", "next µm", "change in", "action", "basis", "reasons")


def assess_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="a dataset folder")
    parser.add_argument("--process", required=True, help="the process whose model answers")
    parser.add_argument("--use-measurements", action="store_true", help="use earlier passes' wear and judgements")
    parser.add_argument("--json", action="store_true", help="print one assessment a line")


def run_assess(arguments: argparse.Namespace) -> None:
    from toolwear.offline import load

    assessor = load(".", arguments.process)
    assessments = assessor.assessments(arguments.dataset, use_measurements=arguments.use_measurements)
    print_assessments(assessments, arguments.json)


def replay_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="a dataset folder")
    parser.add_argument("--process", required=True, help="the process whose model answers")
    parser.add_argument("--url", default="http://127.0.0.1:3000", help="the server; default: %(default)s")
    parser.add_argument("--use-measurements", action="store_true", help="also send the wear and the judgements")
    parser.add_argument("--json", action="store_true", help="print one assessment a line")


def run_replay(arguments: argparse.Namespace) -> None:
    from toolwear.client import Client

    # A wrong address is reported soon. A server that has answered once is given time to restart.
    with Client(arguments.url, patience_s=FIRST_CALL_PATIENCE_S) as client:
        process = _served_process(client, arguments.process)
    with Client(arguments.url) as client:
        print_assessments(_replayed(client, process, arguments), arguments.json)


def _served_process(client: "Client", name: str) -> "Process":
    from toolwear.process import Process
    from toolwear.process_file import process_from

    served = {item["process"]: item for item in client.processes()}
    if name not in served:
        known = f"Name one of {', '.join(served)}, or add" if served else "Add"
        raise InputError(f"The server has no process {name}. {known} it with `toolwear add DATASET` and `dvc repro`.")
    return process_from({field.name: served[name][field.name] for field in dataclasses.fields(Process)}, "the server")


def _replayed(client: "Client", process: "Process", arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    from toolwear.client import ServiceError
    from toolwear.datasets.dataset import read_dataset

    rows = read_dataset(arguments.dataset, process, wear=arguments.use_measurements).rows
    edge_of: dict[str, int] = {}
    for row in tqdm(rows, desc="Sending", unit="pass", disable=None, leave=False):
        tool, number = row.pass_.tool, row.pass_.number
        try:
            if row.recorded:
                indicators = {name: row.pass_.indicators.get(name) for name in process.indicators}
                fields: dict[str, Any] = vars(row.pass_) | {"indicators": indicators}
                answer = client.send_pass(arguments.process, file=row.file, **fields)
                edge_of[tool] = answer["edge"]
                # `assess` has no time of receipt, and the two outputs are meant to be compared.
                yield answer | {"received_at": None, "change_at": None}
            if row.judged:
                client.judge(arguments.process, tool, row.judged, number=number, edge=edge_of.get(tool))
            if row.wear_um is not None:
                client.measure(arguments.process, tool, row.wear_um, number=number, edge=edge_of.get(tool))
        except ServiceError as error:
            raise ServiceError(f"{tool}, pass {number}: {error}", error.status, error.problem) from None


def print_assessments(assessments: Iterable[Mapping[str, Any]], as_json: bool) -> None:
    if as_json:
        for assessment in assessments:
            tqdm.write(json.dumps(assessment))
    else:
        print(text_table(_HEADINGS, map(_cells, assessments)))


def _cells(assessment: Mapping[str, Any]) -> tuple[object, ...]:
    wear: tuple[str | None, ...] = (None, None, None)
    if assessment["wear_um"]:
        now = "{estimate:.0f} ({low:.0f} to {high:.0f})".format(**assessment["wear_um"])
        wear = (now, assessment["condition"]["label"], f"{assessment['next_pass']['wear_um']['estimate']:.0f}")
    tool = assessment["tool"] if assessment["tool"].isprintable() else repr(assessment["tool"])
    codes = ", ".join(dict.fromkeys(reason["code"] for reason in assessment["reasons"]))
    advice = (assessment[key] for key in ("change_in_passes", "action", "basis"))
    return (tool, assessment["pass"], *wear, *advice, codes)
