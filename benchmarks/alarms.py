"""False alarms and caught faults of the taught limits, on sound recordings of real controls.

python benchmarks/alarms.py RECORDING... [--split-at 2016-05-14] [--no-cut-timer]

A recording is a file, or a folder of adapter logs that follow each other. Each tool is one edge at which nobody looks.
The faults are simulated: from each pass in which a spindle carries 5% or more, the spindles' loads are doubled or
zeroed. One is caught if an alarm names a spindle in that pass or in the tool's next.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import advance, local_graph
from toolwear.collect.recordings.logs import unpacked
from toolwear.events import Observation
from toolwear.models.bundle import pack, untrained
from toolwear.models.model import open_model
from toolwear.passes import Pass
from toolwear.process import Process

SPINDLE = re.compile(r"\bS\d?load")
LEAST_SPINDLE_PERCENT = 5
FAULTS = {"doubled": 2, "zeroed": 0}
HEADINGS = ("Alarms in 100 passes", "Passes under one", "Doubled: caught", "Zeroed: caught", "`change_now`")


def found_in(recording, *options):
    """The passes that `toolwear split` finds."""
    with tempfile.NamedTemporaryFile() as joined:
        for path in sorted(recording.glob("*.txt*")) if recording.is_dir() else [recording]:
            joined.write(unpacked(path))
        joined.flush()
        command = [sys.executable, "-m", "toolwear", "split", joined.name, "--json", *options]
        return [
            json.loads(line) for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
        ]


def by_tool(found):
    tools = defaultdict(list)
    for each in found:
        known = {name: value for name, value in each["indicators"].items() if value is not None}
        fields = {key: each[key] for key in ("cut_s", "operation", "loads")}
        tools[each["tool"]].append(Pass(each["tool"], len(tools[each["tool"]]) + 1, indicators=known, **fields))
    return list(tools.values())


def plain_monitor(earlier, pass_):
    """Against the median of the last ten like passes, an alarm needs 3 points, 40%, and 1.5 times their range.

    Each monitor returns its state, the text of its alarms, and whether it stops the tool.
    """
    earlier, alarms = earlier or (), []
    like = [each for each in earlier if each.operation == pass_.operation and each.loads]
    like = [each for each in like if abs(each.cut_s - pass_.cut_s) <= pass_.cut_s / 4 + 2][-10:]
    for name, percent in pass_.loads.items():
        usual = [each.loads[name] for each in like if name in each.loads]
        level = median(usual or [0])
        if len(usual) >= 3 and abs(percent - level) > max(3, 0.4 * level, 1.5 * (max(usual) - min(usual))):
            alarms.append(name)
    return (*earlier, pass_), " ".join(alarms), False


def served(model, state, pass_):
    pass_ = replace(pass_, loads={}) if model.process.indicators else replace(pass_, indicators={})
    state = advance(local_graph(model), model, state, [Observation(pass_)])
    given = answer(model, state)
    alarms = [each["message"] for each in given["reasons"] if given["action"] != "continue"]
    return state, " ".join(alarms), given["action"] == "change_now"


def monitors(indicators):
    def under(**rules):
        return partial(served, open_model(pack(untrained("loads", Process(life_passes=10**6, **rules)))))

    return {
        "A plain monitor": plain_monitor,
        "**toolwear**": under(),
        "… with `rise_limit_percent: 30`": under(rise_limit_percent=30),
        "… the same, from listed indicators alone": under(rise_limit_percent=30, indicators=indicators),
    }


def spoiled(pass_, factor):
    def scaled(values):
        return {name: factor * value if SPINDLE.match(name) else value for name, value in values.items()}

    return replace(pass_, loads=scaled(pass_.loads), indicators=scaled(pass_.indicators))


def is_caught(monitor, state, passes):
    for pass_ in passes:
        state, alarms, _ = monitor(state, pass_)
        if SPINDLE.search(alarms):
            return True
    return False


def figures(monitor, tools):
    counts = Counter()
    for passes in tools:
        state, before = None, ""
        for at, pass_ in enumerate(passes):
            carried = max((percent for name, percent in pass_.loads.items() if SPINDLE.match(name)), default=0)
            if carried >= LEAST_SPINDLE_PERCENT and at + 1 < len(passes):
                counts["trials"] += 1
                for fault, factor in FAULTS.items():
                    counts[fault] += is_caught(monitor, state, [spoiled(each, factor) for each in passes[at : at + 2]])
            state, alarms, stops = monitor(state, pass_)
            counts.update(passes=1, begun=int(bool(alarms and not before)), held=int(bool(alarms)), stops=int(stops))
            before = alarms
    return counts


def print_table(title, found):
    tools = by_tool(found)
    print(f"\n| {title}: {len(found):,} passes | " + " | ".join(HEADINGS) + " |\n" + "|---" * 6 + "|")
    for name, monitor in monitors(tuple(found[0]["indicators"])).items():
        counts = figures(monitor, tools)
        caught = [f"{counts[fault] / max(counts['trials'], 1):.0%} of {counts['trials']}" for fault in FAULTS]
        alarms = f"{100 * counts['begun'] / len(found):.1f}", f"{counts['held'] / len(found):.1%}"
        print("| " + " | ".join([name, *alarms, *caught, str(counts["stops"])]) + " |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recordings", nargs="+", type=Path, metavar="RECORDING")
    parser.add_argument(
        "--split-at", metavar="DATE", help="also score the passes before and after it, each taught anew"
    )
    parser.add_argument("--no-cut-timer", action="store_true", help="as on a control that has no `cut_time`")
    arguments = parser.parse_args()
    for recording in arguments.recordings:
        found = found_in(recording, *(["--cut-timer", "none"] if arguments.no_cut_timer else []))
        print_table(recording.name, found)
        early = sum(each["ended_at"] < (arguments.split_at or "") for each in found)
        if 0 < early < len(found):
            print_table(f"Before {arguments.split_at}", found[:early])
            print_table(f"From {arguments.split_at}", found[early:])


if __name__ == "__main__":
    main()
