"""`toolwear split` and `toolwear collect`."""

import argparse
import contextlib
import gc
import json
import logging
import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from toolwear.collect.controls.items import ROLES, Choice, Items, loads_named
from toolwear.collect.cutting.passes import MachineState, cut
from toolwear.collect.values import ENDED, SECOND_US, Finding, FoundPass, Missed, ToolChange, Value, time_text
from toolwear.errors import InputError

if TYPE_CHECKING:
    from toolwear.collect.metrics import Metrics

_METRICS_PORT = 3002
_ROLE_HELP = {
    "tool": "the tool number",
    "execution": "says ACTIVE while a program runs",
    "mode": "says AUTOMATIC, or not",
    "cutting": "is not 0 while the tool cuts",
    "program": "the program's name",
    "sister": "tells tools of one number apart",
    "asset": "the id of the tool in the cut",
    "life": "the life counter of the tool in the cut",
    "timer": "advances only while the machine works",
}


def _item_arguments(parser: argparse.ArgumentParser, title: str) -> None:
    group = parser.add_argument_group(title, "Each is guessed from its name if left out. `none` says there is none.")
    for role in ROLES:
        group.add_argument(f"--{role}", metavar="ITEM", help=_ROLE_HELP[role])
    group.add_argument("--loads", metavar="ITEM,ITEM", help="the items that give indicators")
    group.add_argument("--rate-hz", type=_rate, metavar="N", help="of a signal file that states no rate")


def _rate(text: str) -> float:
    if not 1e-3 <= (rate_hz := float(text)) <= 1e6:
        raise argparse.ArgumentTypeError("give the samples a second, up to 1,000,000")
    return rate_hz


def _choice(arguments: argparse.Namespace) -> Choice:
    roles = {role: name for role in ROLES if (name := getattr(arguments, role))}
    return Choice(roles, None if arguments.loads is None else loads_named(arguments.loads.split(",")))


def split_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, metavar="RECORDING", help="an adapter log, a table or a signal file")
    parser.add_argument("--json", action="store_true", help="print one JSON object a pass")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write a dataset folder for each tool number")
    _item_arguments(parser, "items")


def run_split(arguments: argparse.Namespace) -> None:
    from toolwear.collect.drafts import write_datasets
    from toolwear.collect.recordings.reading import read_recording
    from toolwear.collect.recordings.recording import naming

    path, state = arguments.recording, MachineState()
    with naming(path), _without_garbage_collection():
        recording = read_recording(path, _choice(arguments), arguments.rate_hz)
        items = recording.choose(_choice(arguments))
        findings = cut(state, recording.values(items, 0), items) + cut(state, [Value(None, ENDED)], items)
    print(*_describe(items), sep="\n", file=sys.stderr)
    cuts = [finding for finding in findings if isinstance(finding, FoundPass)]
    if not cuts:
        print("No tool was in the cut while a program ran. Are those the right items?", file=sys.stderr)
    elif arguments.json:
        _print_passes(cuts, dated=recording.dated)
    else:
        _print_summary(findings)
    _print_gaps([finding for finding in findings if isinstance(finding, Missed)], dated=recording.dated)
    if arguments.out and cuts:
        source = path.name.partition(".")[0][:80]
        with _writing(arguments.out):
            assets = state.magazine.assets
            folders = write_datasets(arguments.out, findings, items, assets, source=source, dated=recording.dated)
        print(f"Wrote {len(folders)} datasets in {arguments.out}. Give each its fixed life.", file=sys.stderr)
        if any(each.age_unknown for each in cuts):
            print("Each tool's first edge is counted from its first pass here, and may be older.", file=sys.stderr)


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A table is millions of small lists with no cycles. Searching them would take a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _describe(items: Items) -> list[str]:
    return [*(f"{role}: {name}" for role, name in items.roles.items()), f"loads: {', '.join(items.loads) or 'none'}"]


def _print_passes(cuts: Sequence[FoundPass], *, dated: bool) -> None:
    numbers: Counter[str] = Counter()
    for each in cuts:
        numbers[each.tool] += 1
        line = {
            "tool": each.tool,
            "pass": numbers[each.tool],
            "name": each.name,
            "ended_at": time_text(each.time_us) if dated else None,
            "cut_s": each.cut_s,
            "settings": {"program": each.program} if each.program else {},
            "indicators": each.indicators,
        }
        print(json.dumps(line))


def _print_gaps(gaps: Sequence[Missed], *, dated: bool) -> None:
    for time_us in dict.fromkeys(each.time_us for each in gaps if not each.before_first_pass):
        when = time_text(time_us) if dated else f"{time_us / SECOND_US:.0f} s"
        print(f"The recording has a gap before {when}. Passes may be missing there.", file=sys.stderr)
    if used := [each.name for each in gaps if each.before_first_pass]:
        print(f"Used before the recording began, so older than counted: {', '.join(used)}.", file=sys.stderr)


def _print_summary(findings: Sequence[Finding]) -> None:
    from natsort import natsorted

    from toolwear.cli.tables import text_table

    changes = Counter(finding.name for finding in findings if isinstance(finding, ToolChange))
    cuts = [finding for finding in findings if isinstance(finding, FoundPass)]
    rows = []
    for name in natsorted({each.name for each in cuts}):
        seconds = [each.cut_s for each in cuts if each.name == name]
        rows.append((name, len(seconds), f"{sum(seconds):.1f}", changes[name]))
    print(text_table(("tool", "passes", "seconds", "changes"), rows))


def collect_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("machines", type=Path, nargs="?", metavar="machines.yaml", help="the machines to follow")
    what.add_argument("--probe", metavar="ADDRESS", help="draft the entry of an agent, an OPC UA server or a folder")
    parser.add_argument("--url", default="http://127.0.0.1:3000", help="the server (default: %(default)s)")
    parser.add_argument("--state", type=Path, metavar="DIR", help="for the queue (default: .toolwear beside the file)")
    parser.add_argument("--metrics-host", default="127.0.0.1", metavar="HOST", help="default: %(default)s")
    parser.add_argument("--metrics-port", type=int, metavar="N", help=f"default: {_METRICS_PORT}; 0 takes a free one")
    drafting = parser.add_argument_group("with --probe")
    drafting.add_argument("--name", help="the machine's name (default: from the address)")
    drafting.add_argument("--out", type=Path, metavar="DIR", help="write a process for each tool number")
    drafting.add_argument("--node", help="of an OPC UA server with several machines: this one's")
    drafting.add_argument("--security", metavar="POLICY,MODE,CERT,KEY", help="for an OPC UA server that asks for it")
    _item_arguments(parser, "items, with --probe")


def run_collect(arguments: argparse.Namespace) -> None:
    from toolwear.collect.following import collecting
    from toolwear.collect.machines import read_machines
    from toolwear.collect.metrics import Metrics
    from toolwear.collect.posting.queue import Queue

    # The libraries' own logs would give a line a request, with any password in its address.
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.CRITICAL)
    logging.getLogger("toolwear").setLevel(logging.INFO)
    if arguments.probe:
        _probe(arguments)
        return
    for option in ("name", "out", "node", "security", "loads", "rate_hz", *ROLES):
        if getattr(arguments, option):
            raise InputError(f"--{option.replace('_', '-')} goes with --probe. Put settings in {arguments.machines}.")
    machines, stop = read_machines(arguments.machines), threading.Event()
    for machine in machines:
        machine.batches({})  # A library that is missing is said now.
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    queue = Queue((arguments.state or arguments.machines.parent / ".toolwear") / f"{arguments.machines.stem}.queue.db")
    with contextlib.closing(queue), collecting(machines, queue, arguments.url) as followers:
        _serve_metrics(Metrics(followers, queue), arguments.metrics_host, arguments.metrics_port)
        while not stop.wait(1):  # Windows breaks no endless wait for Ctrl-C.
            pass


def _serve_metrics(metrics: "Metrics", host: str, port: int | None) -> None:
    from toolwear.collect.metrics import serve_metrics

    try:
        server = serve_metrics(metrics, host, _METRICS_PORT if port is None else port)
        print(f"Metrics are at http://{host}:{server.server_port}/metrics", file=sys.stderr, flush=True)
    except (OSError, OverflowError) as error:
        problem = f"No metrics can be served at {host} ({error}). Name a free port with --metrics-port."
        if port is not None:
            raise InputError(problem) from None
        print(problem, file=sys.stderr)  # A port that nobody asked for is no reason to count no passes.


def _probe(arguments: argparse.Namespace) -> None:
    from toolwear.collect.drafts import require_free, write_draft
    from toolwear.collect.machines import machine_from, source_of
    from toolwear.collect.probe import name_of, probe

    entry = {
        key: str(value) for key in (*ROLES, "loads", "rate_hz", "node", "security") if (value := vars(arguments)[key])
    }
    entry[source_of(arguments.probe)] = arguments.probe
    draft = probe(machine_from(arguments.name or name_of(arguments.probe), entry, Path()))
    if arguments.out:
        with _writing(arguments.out):
            require_free(arguments.out / name for name in draft.processes)
            for name, process in draft.processes.items():
                write_draft(arguments.out / name, process)
    print(draft.entry, end="")
    passes = sum(isinstance(finding, FoundPass) for finding in draft.findings)
    print(f"It holds {passes} passes. Tool numbers found: {len(draft.processes)}.", file=sys.stderr)
    if not draft.processes:
        print("Probe it again after a part has been cut, or list its processes yourself.", file=sys.stderr)
    elif arguments.out:
        print(f"Give each process in {arguments.out} its fixed life, and `toolwear add` it.", file=sys.stderr)
    else:
        print("`--out DIR` also drafts their processes.", file=sys.stderr)


@contextlib.contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Name another folder.") from None
