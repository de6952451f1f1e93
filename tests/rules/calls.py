"""What an engineer and a machine send."""

import uuid

KEY, ADMIN_KEY = "floor-key", "admin-key"


def cut(shop, tool, process, passes=1, **more):
    """The answer to the last pass."""
    for _ in range(passes):
        body = {"process": process, "tool": tool, "id": uuid.uuid4().hex, "cut_s": 30} | more
        reply = shop.http.post("/v1/passes", json={name: value for name, value in body.items() if value is not None})
        assert reply.status_code == 201, reply.text
    return reply.json()


def upload(shop, table, status=200, **query):
    reply = shop.http.put("/v1/tool-list", content=table, params=query)
    assert reply.status_code == status, reply.text
    return reply.json()


def rules_of(shop, process):
    """Those of the table that are set."""
    rules = shop.client.process(process)["rules"]
    return {name: rules[name] for name in ("life_passes", "life_s", "operations", "edge_cost") if rules[name]}
