"""What a shop's 750 simulated tools cost with a process each, beside the same tools in one process.

The figures are the server's own CPU time and memory, so other work on the machine changes them little.
"""

import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.service import rig
from toolwear_services.page.render import REFRESHING

TOOLS = [f"m{number // 30}/T{number % 30}" for number in range(750)]
REPEATS = 15
ROUNDS = 3
"""The least of them counts, since the check for drift falls into some. Its cost is in the figure for idling."""
IDLE_S = 30


def measure(process_of):
    figures = {}
    with tempfile.TemporaryDirectory() as folder, rig.Plant(folder, {}).serve() as server:
        http, used = server.http, psutil.Process(server.process.pid)

        def timed(name, calls):
            began_s, began = sum(used.cpu_times()[:2]), time.perf_counter()
            replies = [reply.raise_for_status() for reply in calls]
            cpu_ms, label = 1000 * (sum(used.cpu_times()[:2]) - began_s) / len(replies), f"{name}, CPU ms"
            figures[label] = min(cpu_ms, figures.get(label, cpu_ms))
            return time.perf_counter() - began

        def passes(name):
            bodies = ({"tool": tool, "machine": tool.split("/")[0], "id": name, "cut_s": 30} for tool in TOOLS)
            return (http.post("/v1/passes", json=body) for body in bodies)

        timed("A first pass, unassigned", passes("a"))
        table = "\n".join(["tool,process,life_passes", *(f"{tool},{process_of(tool)},100" for tool in TOOLS)])
        upload = (http.put("/v1/tool-list", content=table) for _ in range(1))
        figures["The upload, ms by the clock"] = 1000 * timed("The upload that moves every tool", upload)
        rig.until(lambda: '"stale":true' not in http.get("/v1/tools?limit=1000").text, "the new advice")
        timed("A pass", passes("b"))
        process = process_of(TOOLS[0])
        pages = ("/", "/processes", f"/process?process={process}", f"/tool?process={process}&tool={TOOLS[0]}")
        for address in (*pages, "/v1/tools", "/v1/tool-list", "/metrics") * ROUNDS:
            timed(address.partition("?")[0], (http.get(address) for _ in range(REPEATS)))
        for _ in range(ROUNDS):
            timed("A tablet's refresh", (http.get("/?machine=m3", headers={REFRESHING: "1"}) for _ in range(REPEATS)))
        began_s = sum(used.cpu_times()[:2])
        time.sleep(IDLE_S)
        figures["Idle, % of a core"] = 100 * (sum(used.cpu_times()[:2]) - began_s) / IDLE_S
        figures["Memory, MB"] = used.memory_info().rss / 1e6
        upload = (http.put("/v1/tool-list", content=table.replace("/T", "/N")) for _ in range(1))
        figures["The upload of new tools, ms by the clock"] = 1000 * timed("The upload of new tools", upload)
    return figures


def main():
    one, many = measure(lambda tool: "drills"), measure(lambda tool: tool)
    print(f"| {len(TOOLS)} tools | 1 process | {len(TOOLS)} processes |\n|---|---|---|")
    for name in one:
        print(f"| {name} | {one[name]:,.1f} | {many[name]:,.1f} |")


if __name__ == "__main__":
    main()
