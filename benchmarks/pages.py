"""Times the pages and `toolwear value` in a small and a large plant. All tools are simulated.

A few edges are played through a real server, and their rows are then copied under other names.
"""

import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.pages.floor import drill, report
from tests.service import rig
from toolwear import Client
from toolwear.text.names import counted
from toolwear_services.page.render import REFRESHING

PLANTS = {100: 1, 10_000: 100}
"""Running edges, and processes. Each edge has `ENDED_EDGES` behind it."""
ENDED_EDGES = 5
TOOLS_A_MACHINE = 20
REFRESHED = ("/", "/?machine=m3", "/tool?process=drilling&tool=T0")
ADDRESSES = (
    "/",
    "/?search=nothing",
    "/due",
    "/due?hours=0",
    "/due.csv",
    "/machines",
    "/machine?machine=m3",
    "/removed",
    "/removed?search=nothing",
    "/tool?process=drilling&tool=T0",
    "/processes",
    "/process?process=drilling",
    "/value",
    "/value.xlsx",
)


def play(server):
    for _ in range(ENDED_EDGES):
        drill(server, "T0", [18, 19])
        server.client.change_tool("drilling", "T0", "worn")
    drill(server, "T0", [1, 2])


def milliseconds(call, repeats):
    """The best of several tries."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    return min(times)


def page_ms(server, address, headers=None):
    repeats = 2 if address.startswith("/value") else 15
    return milliseconds(lambda: server.http.get(address, headers=headers).raise_for_status(), repeats)


def measure(bundle, tools, processes):
    others = {f"p{index}": rig.counted_bundle(f"p{index}", life_passes=100) for index in range(1, processes)}
    with tempfile.TemporaryDirectory() as folder:
        plant = rig.Plant(folder, {"drilling": bundle} | others)
        with plant.serve() as server, Client(server.url) as server.client:
            play(server)
            rig.copy_tools(plant, tools - 1, machines=tools // TOOLS_A_MACHINE)
            for index in range(tools // TOOLS_A_MACHINE):
                report(server, f"m{index}", "ok" if index else "silent")
            found = {f"`{address}`": page_ms(server, address) for address in ADDRESSES}
            found |= {f"A refresh of `{address}`": page_ms(server, address, {REFRESHING: "1"}) for address in REFRESHED}
        return found | {"`toolwear value`": milliseconds(lambda: plant.run("value").check_returncode(), repeats=2)}


def main():
    bundle = rig.drilling_bundle(served=["age_only", "linear"])
    small, large = (measure(bundle, *size) for size in PLANTS.items())
    headings = " | ".join(
        f"{tools:,} running edges, {ENDED_EDGES * tools:,} removed, {counted(processes, 'process')}: ms"
        for tools, processes in PLANTS.items()
    )
    print(f"| | {headings} |\n|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:,.1f} | {large[name]:,.1f} |")


if __name__ == "__main__":
    main()
