"""A shop floor on a real server: the passes that its tools cut, and what the server has stored."""

from datetime import UTC, datetime, timedelta

from tests.service import rig

CHANGE = "Change the tool…"
KEY, READ_KEY = "floor-key", "wall-key"


def drill(floor, tool, numbers, machine="m1", process="drilling"):
    """Simulated holes, of an edge that reaches its limit of 300 µm at about the 19th."""
    for number in numbers:
        values = {"settings": {"material": "steel"}, "indicators": rig.drilled(number)[0]}
        answer = floor.client.send_pass(process, tool, number, machine=machine, **values)
    return answer


def count(floor, tool, numbers, machine="m1", process="counted"):
    """Passes of a minute each, with no sensors."""
    for number in numbers:
        answer = floor.client.send_pass(process, tool, number, machine=machine, tool_age_s=60 * number)
    return answer


def paced(floor, tool, passes, every_min, machine, idle_min=0, process="counted"):
    """Passes at a steady pace by the clock, of which the last ended `idle_min` ago."""
    last_at = datetime.now(UTC) - timedelta(minutes=idle_min)
    for number in range(1, passes + 1):
        ended_at = (last_at - timedelta(minutes=every_min * (passes - number))).isoformat()
        answer = floor.client.send_pass(process, tool, number, machine=machine, cut_s=60, ended_at=ended_at)
    return answer


def report(floor, machine, status, **more):
    floor.client.report_machines([{"machine": machine, "status": status, "heard_s_ago": 5, "valid_for_s": 3600} | more])


def edges(floor, tool):
    """What the server has stored: each edge's row, by its number."""
    return {row["edge"]: row for row in floor.client.edges(tool=tool)}


def readings(floor, tool, edge=1):
    return {each["pass"]: each["wear_um"] for each in edges(floor, tool)[edge]["readings"]}


def passes(floor, tool):
    return {edge: (row["passes"], row["reason"]) for edge, row in edges(floor, tool).items()}


def judgements(floor, tool, edge=1):
    return {each["pass"]: each["judged"] for each in edges(floor, tool)[edge]["judgements"]}
