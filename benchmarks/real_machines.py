"""A real lathe's month and a real mill's eight days, through the collector into an empty server.

python -m benchmarks.real_machines MACHINES

MACHINES holds lathe-month/ and mill-days/, from NIST's test bed. The recordings have no tool changes, so the lives
here are made up. Each count is checked against a plain reading of the logs that shares no code with the collector.
"""

import argparse
import contextlib
import gzip
import tempfile
from collections import Counter, defaultdict
from datetime import datetime
from pathlib import Path

from tests.collect.shop import plant_with
from tests.service.rig import until
from toolwear import Client
from toolwear.cli.tables import text_table
from toolwear.collect.following import collecting
from toolwear.collect.machines_file import machine_from
from toolwear.collect.posting.queue import Queue
from toolwear.collect.probe import probe
from toolwear.collect.values import SECOND_US, time_text

LIFE_S = {"40": 9000, "": 60_000}
"""Of the lathe's tool 1: in program 40, and in any other."""
MILL_LIFE_PASSES = 500
SHIFT_S = 8 * 3600
SHORT_LIFE_PASSES = 20
"""For `change_at`, so that the month has enough changes."""


def running_s(folder):
    """Seconds ACTIVE in AUTOMATIC, by tool number, suffix and program, in the order in which they first ran."""
    seconds, shown, before = Counter(), {}, None
    for path in sorted(folder.iterdir()):
        for line in gzip.decompress(path.read_bytes()).decode().splitlines():
            stamp, item, value = line.split("|")[:3]
            if item in ("execution", "mode", "Tool_number", "Tool_suffix", "program"):
                now = datetime.fromisoformat(stamp).timestamp()
                if (shown.get("execution"), shown.get("mode")) == ("ACTIVE", "AUTOMATIC"):
                    seconds[shown["Tool_number"], shown["Tool_suffix"], shown["program"]] += now - before
                shown[item], before = value, now
    return seconds


def collect(server, name, folder):
    """With no setting but the address, and that the first edges are new."""
    machine = machine_from(name, {"folder": str(folder), "settle_s": 0.05, "poll_s": 0.05, "assume_new": True}, Path())
    with (
        contextlib.closing(Queue(server.plant.folder / f"{name}.db")) as queue,
        collecting([machine], queue, server.url),
    ):
        last = max(folder.iterdir()).name
        until(lambda: queue.load(name)[1].get("folder:last", {}).get("name") == last, "the last file", 600)
        until(lambda: not queue.after(0), "an empty queue", 600)


def upload(server, client, rows):
    (path := server.plant.folder / "tools.csv").write_text(
        "tool,process,operation,life_passes,life_s\n" + "\n".join(rows)
    )
    client.upload_tool_list(path)


def life_used_of_tool_1(server, client, folder):
    """The server's, with the lives given afterwards, and the sum from the logs."""
    collect(server, "lathe", folder)
    upload(server, client, [f"lathe/T1,turning,{program},,{life_s}" for program, life_s in LIFE_S.items()])
    of_tool_1 = [
        (suffix, program, s) for (tool, suffix, program), s in running_s(folder).items() if tool == "1" and s > 2
    ]
    expected = sum(s / LIFE_S.get(program, LIFE_S[""]) for suffix, program, s in of_tool_1 if suffix == of_tool_1[0][0])
    (answer,) = until(lambda: client.tools("turning", tool="lathe/T1"), "the tool in its process")
    return answer["life_used"], expected


def mill_answers(server, client, folder, name, *, settled):
    """Each pass's answer as it was given, and each tool's seconds by the server and by the logs.

    The days are not consecutive. With `settled`, somebody confirms the counts that are asked for before a day's work.
    """
    logged = Counter()
    for (tool, _, _), seconds in running_s(folder).items():
        logged[f"{name}/T{tool}"] += seconds
    upload(server, client, [f"{tool},mill-{tool.partition('/')[2]},,{MILL_LIFE_PASSES}," for tool in logged])
    (drop := server.plant.folder / name).mkdir()
    for path in sorted(folder.iterdir()):
        text = gzip.decompress(path.read_bytes()).decode()
        first_run = text.rindex("\n", 0, text.index("|execution|ACTIVE")) + 1
        (drop / f"{path.name}.1").write_text(text[:first_run])
        if settled:
            collect(server, name, drop)
            for each in client.tools(machine=name):
                if "passes_missing" in [reason["code"] for reason in each["reasons"]]:
                    client.set_count(None, each["tool"], life_used=each["life_used"])
        (drop / f"{path.name}.2").write_text(text[first_run:])
    collect(server, name, drop)
    edges = client.edges(machine=name)
    answers = [answer for edge in edges for answer in client.passes(edge["process"], edge["tool"])]
    return answers, {edge["tool"]: (edge["tool_age_s"], logged[edge["tool"]]) for edge in edges}


def change_times(server, client, folder):
    """For each answer whose `change_at` lay within a shift: how far ahead it said the change was, and how far it was.

    Every tool is changed as soon as it is due.
    """
    passes = probe(machine_from("due", {"folder": str(folder)}, Path()), look_for_s=600).passes
    upload(server, client, [f"due/{name},short-lived,,{SHORT_LIFE_PASSES}," for name in {each.name for each in passes}])
    said, pairs = defaultdict(list), []
    for each in passes:
        tool, when, now = f"due/{each.name}", time_text(each.time_us), each.time_us / SECOND_US
        answer = client.send_pass(None, tool, id=when, ended_at=when, cut_s=each.cut_s, operation=each.program)
        if answer["action"] == "change_now":
            client.change_tool(None, tool, "scheduled", at=when)
            pairs += [(due_at - said_at, now - said_at) for said_at, due_at in said.pop(tool, ())]
        elif answer["change_at"]:
            said[tool].append((now, datetime.fromisoformat(answer["change_at"]).timestamp()))
    return [(said_s, true_s) for said_s, true_s in pairs if said_s <= SHIFT_S]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("machines", type=Path, metavar="MACHINES")
    lathe, mill = (parser.parse_args().machines / name for name in ("lathe-month", "mill-days"))
    with tempfile.TemporaryDirectory() as work, plant_with(Path(work)).serve() as server, Client(server.url) as client:
        found, expected = life_used_of_tool_1(server, client, lathe)
        print(f"Lathe, tool 1: life_used is {found:.4f}, and {expected:.4f} by the logs.", flush=True)

        for name, settled in (("mill-left-alone", False), ("mill-settled", True)):
            answers, seconds = mill_answers(server, client, mill, name, settled=settled)
            asked = [{reason["code"] for reason in each["reasons"]} for each in answers if each["action"] == "inspect"]
            for_gaps, short_s = sum("passes_missing" in each for each in asked), max(b - a for a, b in seconds.values())
            print(f"{name}: {len(asked)} of {len(answers)} answers were inspect, {for_gaps} of them for a gap.")
            print(f"  No age is more than {short_s:.0f} s below the tool's running time in the logs.", flush=True)

        pairs = change_times(server, client, lathe)
    verdicts = Counter(verdict(*pair) for pair in pairs)
    print(
        text_table(
            (f"change_at, {len(pairs)} answers", "share"), [(v, f"{n / len(pairs):.0%}") for v, n in verdicts.items()]
        )
    )


def verdict(said_s, true_s):
    if abs(true_s - said_s) <= max(0.25 * said_s, 900):
        return "right, within a quarter of the wait or 15 minutes"
    if true_s < said_s:
        return "it came earlier"
    return "it came later, within a shift" if true_s <= SHIFT_S else "it came after a night or another job"


if __name__ == "__main__":
    main()
