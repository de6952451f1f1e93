"""Bodies that the tests send, and the answers that the library gives to them with no server."""

import functools

from tests.service import rig
from toolwear.assessment.answer import answer
from toolwear.assessment.graph import advance, local_graph
from toolwear.datasets.simulator import simulate_tool, simulated_process
from toolwear.events import Observation, in_order
from toolwear.models.model import open_model
from toolwear.passes import Pass

CHANNELS = simulated_process("demo-milling").channels


def hole(tool, number, seed=0, **more):
    values = {"settings": {"material": "steel"}, "indicators": rig.drilled(number, seed=seed)[0]}
    return {"process": "drilling", "tool": tool, "pass": number} | values | more


def counted(tool, name, **more):
    return {"process": "turning", "tool": tool, "id": name, "cut_s": 30} | more


@functools.cache
def milled(index=7):
    return list(simulate_tool("demo-milling", index, seed=0, passes=10, samples=4000))


def cut(tool, number, index=7, **more):
    made = milled(index)[number - 1]
    values = {"settings": dict(made.pass_.settings), "tool_age_s": made.pass_.tool_age_s}
    signals = dict(zip(CHANNELS, made.signals.tolist(), strict=True))
    return {"process": "demo-milling", "tool": tool, "pass": number, "signals": signals} | values | more


def post(server, body, status=201, path="/v1/passes"):
    reply = server.http.post(path, json=body)
    assert reply.status_code == status, reply.text
    return reply.json()


def measure(server, tool, wear_um, status=200, **more):
    return post(server, {"process": "drilling", "tool": tool, "wear_um": wear_um} | more, status, "/v1/measurements")


def change(server, tool, process="drilling", **more):
    return post(server, {"process": process, "tool": tool, "reason": "worn"} | more, 200, "/v1/tool-changes")


def kind_of(reply):
    """The type of a reply that must be problem details."""
    assert reply.headers["content-type"] == "application/problem+json", reply.text
    problem = reply.json()
    assert problem["status"] == reply.status_code and problem["detail"] and problem["remedy"]
    return problem["type"].removeprefix("urn:toolwear:problem:")


def folded(bundle, numbers, readings=(), process=None):
    """What the library says of these holes and measurements."""
    model = open_model(bundle, process)
    events = [Observation(Pass("", n, {"material": "steel"}, rig.drilled(n)[0])) for n in numbers]
    return essence(answer(model, advance(local_graph(model), model, None, in_order([*events, *readings]))))


def codes(assessment):
    return [reason["code"] for reason in assessment["reasons"]]


def essence(assessment):
    """Without the names, the time and the machine."""
    return {key: assessment[key] for key in ("pass", "model", "action", "wear_um", "next_pass", "remaining_passes")}
