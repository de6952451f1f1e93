"""Times the pages and `toolwear value` in a small and a large plant. All tools are simulated.

A few edges are played through a real server, and their rows are then copied under other names.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.pages.floor import drill
from tests.service import rig
from toolwear import Client
from toolwear.store.tables import edges, passes

PLANTS = {"small": 100, "large": 10_000}
"""Running edges. Each has `ENDED_EDGES` behind it."""
ENDED_EDGES = 5
MACHINES = 500
ADDRESSES = (
    "/",
    "/?machine=m7",
    "/?search=nothing",
    "/removed",
    "/removed?search=nothing",
    "/tool?process=drilling&tool=T0",
    "/processes",
    "/process?process=drilling",
    "/value",
    "/value.xlsx",
)


def play(server):
    with Client(server.url) as server.client:
        for _ in range(ENDED_EDGES):
            drill(server, "T0", [18, 19])
            server.client.change_tool("drilling", "T0", "worn")
        drill(server, "T0", [1, 2])


def copy_tool(plant, tools):
    with plant.store() as store, store.database.writing() as connection:
        for table in (edges, passes):
            columns = [column for column in table.c if column.name != "id"]
            named = {name: sa.bindparam(f"new_{name}", type_=sa.Text) for name in ("tool", "machine")}
            copies = sa.select(*(named.get(column.name, column) for column in columns)).where(
                table.c.process == "drilling", table.c.tool == "T0"
            )
            names = [{"new_tool": f"T{index}", "new_machine": f"m{index % MACHINES}"} for index in range(1, tools)]
            connection.execute(table.insert().from_select(columns, copies), names)


def milliseconds(call, repeats):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def measure(bundle, tools):
    with tempfile.TemporaryDirectory() as folder:
        plant = rig.Plant(folder, {"drilling": bundle})
        with plant.serve() as server:
            play(server)
            copy_tool(plant, tools)
            found = {
                address: milliseconds(
                    lambda address=address: server.http.get(address).raise_for_status(),
                    repeats=1 if address.startswith("/value") else 5,
                )
                for address in ADDRESSES
            }
        return found | {"toolwear value": milliseconds(lambda: plant.run("value").check_returncode(), repeats=1)}


def main():
    bundle = rig.drilling_bundle(served=["age_only", "linear"])
    small, large = (measure(bundle, tools) for tools in PLANTS.values())
    headings = " | ".join(f"{tools:,} running and {ENDED_EDGES * tools:,} removed, ms" for tools in PLANTS.values())
    print(f"| | {headings} |\n|---|---|---|")
    for name in small:
        print(f"| `{name}` | {small[name]:,.0f} | {large[name]:,.0f} |")


if __name__ == "__main__":
    main()
