"""`toolwear split` and `toolwear collect`."""

import argparse
import contextlib
import gc
import json
import logging
import re
import signal
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from toolwear.collect.controls.items import ROLES, Choice, Items, loads_named
from toolwear.collect.controls.makers import CONTROLS, MEANINGS, STANDARD, TOOL_WORDS
from toolwear.collect.cutting.checks import unknown_values_message
from toolwear.collect.machines import Batch, Machine
from toolwear.collect.probe import Count, count, entry_text, name_of, probe
from toolwear.collect.values import SECOND_US, Missed, ToolChange, Unknown, time_text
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
    "parts": "counts the parts",
    "block": "the program's present line, which shows each M6",
    "sister": "tells tools of one number apart",
    "asset": "the id of the tool in the cut",
    "life": "the life counter of the tool in the cut",
    "timer": "advances only while the machine works",
    "cut_timer": "advances only while it feeds",
    "feed": "the actual feed rate",
    "speed": "the spindle's actual speed",
}
_SETTINGS = ("control", "tool_word", "loads", "rate_hz", "node", "security", "assume_new", "silent_after_s")
_ENTRY_OPTIONS = (*ROLES, *MEANINGS, *_SETTINGS)
"""The options that are keys of machines.yaml too."""


def _item_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the control", "It is recognised if left out. Own values are added to its own.")
    group.add_argument("--control", choices=sorted(CONTROLS), help="how its values are to be read")
    group.add_argument("--tool-word", choices=TOOL_WORDS, help="what the tool item holds")
    for meaning, role in MEANINGS.items():
        group.add_argument(f"--{meaning}", type=_words, metavar="VALUE,VALUE", help=f"values of the {role}")
    group = parser.add_argument_group("items", "Each is found by its name if left out. `none` says there is none.")
    for role in ROLES:
        group.add_argument(f"--{role.replace('_', '-')}", metavar="ITEM", help=_ROLE_HELP[role])
    group.add_argument("--loads", type=_words, metavar="ITEM,ITEM", help="the items that give indicators")
    group.add_argument("--rate-hz", type=_rate, metavar="N", help="of a signal file that states no rate")


def _words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def _rate(text: str) -> float:
    if not 1e-3 <= (rate_hz := float(text)) <= 1e6:
        raise argparse.ArgumentTypeError("give the samples a second, up to 1,000,000")
    return rate_hz


def _entry(arguments: argparse.Namespace) -> dict[str, Any]:
    return {key: value for key in _ENTRY_OPTIONS if (value := vars(arguments).get(key)) is not None}


def split_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recording", type=Path, metavar="RECORDING", help="an adapter log, a table or a signal file")
    parser.add_argument("--json", action="store_true", help="print one JSON object a pass")
    parser.add_argument("--out", type=Path, metavar="DIR", help="write a dataset folder for each tool number")
    _item_arguments(parser)


def run_split(arguments: argparse.Namespace) -> None:
    from toolwear.collect.drafts import write_datasets
    from toolwear.collect.recordings.reading import read_recording
    from toolwear.collect.recordings.recording import naming

    path, loads = arguments.recording, None if arguments.loads is None else loads_named(arguments.loads)
    stated = Choice.of(_entry(arguments) | {"loads": loads})

    def read(choice: Choice) -> list[Batch]:
        items = recording.choose(choice)
        return [Batch(items, list(recording.values(items, 0)))]

    with naming(path), _without_garbage_collection():
        recording = read_recording(path, stated, arguments.rate_hz)
        found = count(read, stated)
        _print_items(found.items)
        _require_meanings(found)
    if not found.passes:
        _note("No tool was in the cut while a program ran. Are those the right items?")
    elif arguments.json:
        _print_passes(found, dated=recording.dated)
    else:
        print(_summary(found))
    _print_warnings(found, dated=recording.dated)
    if arguments.out and found.passes:
        source = path.name.partition(".")[0][:80]
        with _writing(arguments.out):
            folders = write_datasets(arguments.out, found, source=source, dated=recording.dated)
        _note(f"Wrote {len(folders)} datasets in {arguments.out}. Give each its fixed life.")
        if any(each.age_unknown or each.used_before for each in found.passes):
            _note("Each tool's first edge is counted from its first pass here, and may be older.")


@contextlib.contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A table is millions of small lists with no cycles. Searching them would take a third of the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _require_meanings(found: Count) -> None:
    if unknown := list(dict.fromkeys(each for each in found.findings if isinstance(each, Unknown))):
        raise InputError(unknown_values_message(*unknown))


def _print_items(items: Items) -> None:
    if items.control.name != STANDARD.name:
        _note(f"control: {items.control.name}")
    for path in items.paths:
        for role, name in (*path.roles.items(), ("loads", ", ".join(path.loads) or "none")):
            _note(f"{role}: {name}")


def _print_passes(found: Count, *, dated: bool) -> None:
    numbers: Counter[str] = Counter()
    for each in found.passes:
        numbers[each.tool] += 1
        line = {
            "tool": each.tool,
            "pass": numbers[each.tool],
            "name": each.name,
            "ended_at": time_text(each.time_us) if dated else None,
            "cut_s": each.cut_s,
            "operation": each.program,
            "settings": {"program": each.program} if each.program else {},
            "indicators": each.indicators,
            "loads": each.loads,
        }
        print(json.dumps(line))


def _print_warnings(found: Count, *, dated: bool) -> None:
    gaps = [each for each in found.findings if isinstance(each, Missed)]
    for time_us in dict.fromkeys(each.time_us for each in gaps if not each.before_first_pass):
        when = time_text(time_us) if dated else f"{time_us / SECOND_US:.0f} s"
        _note(f"The recording has a gap before {when}. Passes may be missing there.")
    used = [each.name for each in found.passes if each.used_before]
    used += [each.name for each in gaps if each.before_first_pass]
    if used:
        _note(f"Used before the recording began, so older than counted: {', '.join(used)}.")
    if found.doubt:
        _note(f"Passes may be missing at the end. {found.doubt}")


def _summary(found: Count) -> str:
    from natsort import natsorted

    from toolwear.cli.tables import text_table

    changes = Counter(finding.name for finding in found.findings if isinstance(finding, ToolChange))
    passes, rows = found.passes, []
    for name in natsorted({each.name for each in passes}):
        seconds = [each.cut_s for each in passes if each.name == name]
        rows.append((name, len(seconds), f"{sum(seconds):.1f}", changes[name]))
    return text_table(("tool", "passes", "seconds", "changes"), rows)


def collect_arguments(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("source", nargs="?", metavar="ADDRESS|machines.yaml", help="the machine or machines to follow")
    what.add_argument("--probe", metavar="ADDRESS", help="show what would be counted, and draft the machine's entry")
    parser.add_argument("--url", default="http://127.0.0.1:3000", help="the server (default: %(default)s)")
    parser.add_argument("--state", type=Path, metavar="DIR", help="for the queue (default: .toolwear, by any file)")
    parser.add_argument("--metrics-host", default="127.0.0.1", metavar="HOST", help="default: %(default)s")
    parser.add_argument("--metrics-port", type=int, metavar="N", help=f"default: {_METRICS_PORT}; 0 takes a free one")
    one = parser.add_argument_group("with an address", "That is an MTConnect device, opc.tcp://HOST:PORT or a folder.")
    one.add_argument("--name", help="the machine's name (default: from the address)")
    one.add_argument("--assume-new", action="store_const", const=True, help="every tool starts with a new edge")
    one.add_argument("--silent-after-s", metavar="N", help="default: 600, or 3600 for a folder")
    one.add_argument("--out", type=Path, metavar="DIR", help="with --probe: write a process for each tool number")
    one.add_argument("--node", help="of an OPC UA server with several machines: this one's")
    one.add_argument("--security", metavar="POLICY,MODE,CERT,KEY", help="for an OPC UA server that asks for it")
    _item_arguments(parser)


def run_collect(arguments: argparse.Namespace) -> None:
    from toolwear.collect.following import collecting
    from toolwear.collect.metrics import Metrics
    from toolwear.collect.posting.queue import Queue

    # The libraries' own logs would give a line a request, with any password in its address.
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.CRITICAL)
    logging.getLogger("toolwear").setLevel(logging.INFO)
    if arguments.probe:
        _probe(_machine_at(arguments.probe, arguments), arguments.out)
        return
    if arguments.out:
        raise InputError("--out goes with --probe.")
    (machines, queue_path), stop = _machines_and_queue(arguments), threading.Event()
    for machine in machines:
        machine.batches({})  # A library that is missing is said now.
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    with contextlib.closing(Queue(queue_path)) as queue, collecting(machines, queue, arguments.url) as followers:
        _serve_metrics(Metrics(followers, queue), arguments.metrics_host, arguments.metrics_port)
        while not stop.wait(1):  # Windows breaks no endless wait for Ctrl-C.
            pass


def _machines_and_queue(arguments: argparse.Namespace) -> tuple[list[Machine], Path]:
    """A single machine has a queue of its own name, so that several collectors can run in one folder."""
    from toolwear.collect.machines_file import read_machines

    path = Path(arguments.source)
    if "://" in arguments.source or path.is_dir():
        machine = _machine_at(arguments.source, arguments)
        return [machine], (arguments.state or Path(".toolwear")) / f"{quote(machine.name, safe='')}.queue.db"
    if option := "name" if arguments.name else next(iter(_entry(arguments)), None):
        raise InputError(
            f"--{option.replace('_', '-')} goes with an address, such as http://HOST:PORT/DEVICE, or a folder that "
            f"exists. If {path} lists machines, put their settings there."
        )
    return read_machines(path), (arguments.state or path.parent / ".toolwear") / f"{path.stem}.queue.db"


def _machine_at(address: str, arguments: argparse.Namespace) -> Machine:
    from toolwear.collect.machines_file import machine_from, source_of

    if re.fullmatch(r"[\w.-]+:\d+(/.*)?", address) and not Path(address).exists():
        raise InputError(f"{address} is no folder. For MTConnect put http:// before it, and for OPC UA opc.tcp://.")
    return machine_from(arguments.name or name_of(address), _entry(arguments) | {source_of(address): address}, Path())


def _serve_metrics(metrics: "Metrics", host: str, port: int | None) -> None:
    from toolwear.collect.metrics import serve_metrics

    try:
        server = serve_metrics(metrics, host, _METRICS_PORT if port is None else port)
        _note(f"Metrics are at http://{host}:{server.server_port}/metrics")
    except (OSError, OverflowError) as error:
        problem = f"No metrics can be served at {host} ({error}). Name a free port with --metrics-port."
        if port is not None:
            raise InputError(problem) from None
        _note(problem)  # A port that nobody asked for is no reason to count no passes.


def _probe(machine: Machine, out: Path | None) -> None:
    """The entry alone goes to standard output, so that it can be added to a file."""
    from toolwear.collect.drafts import write_processes

    found, processes = probe(machine), {}
    _require_meanings(found)
    if out:
        with _writing(out):
            processes = write_processes(out, found, name_of(machine.name))
    print(entry_text(machine, found.items, processes), end="", flush=True)
    if passes := found.passes:
        first, last = (time_text(choose(each.time_us for each in passes))[:19] for choose in (min, max))
        _note(f"It holds {len(passes)} passes, which ended from {first}Z to {last}Z.\n{_summary(found)}")
        counted = "" if found.parts is None else f" The control counted {found.parts:g}."
        _note(f"Check these against the parts that were made.{counted}")
    else:
        _note("It holds 0 passes. If a part has been cut, check the items. Of OPC UA, only the present is probed.")
    _print_warnings(found, dated=True)
    if processes:
        _note(f"Give each process in {out} its fixed life, and `toolwear add` it.")


@contextlib.contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Name another folder.") from None
