"""Edges, order and search, CSV, and MTConnect assets."""

import csv
import io
import time
from xml.etree import ElementTree

import pytest
import xmlschema

from tests.service import rig
from tests.service.calls import change, counted, hole, kind_of, measure, post
from toolwear import Client
from toolwear.store import tables
from toolwear_services.http import assets


def test_an_edge_has_a_row_with_its_advice_and_what_was_seen(server, client, tool):
    given = [post(server, hole(tool, number, machine="m1", tool_age_s=30 * number)) for number in range(1, 23)]
    change(server, tool)
    measure(server, tool, 340)
    post(server, hole(tool, 1, seed=1))
    client.judge("drilling", tool, "broken", edge=2)
    ended, running = client.edges("drilling", tool=tool)
    first = next(each["pass"] for each in given if each["action"] == "change_now")
    assert [ended[key] for key in ("passes", "tool_age_s", "reason", "first_change_now")] == [22, 660, "worn", first]
    reading = {"pass": 22, "wear_um": 340, "confirmed": False, "doubted": False}
    assert len(ended["readings"]) == 1
    assert ended["readings"][0].items() >= (reading | {"estimate_um": given[-1]["wear_um"]["estimate"]}).items()
    assert [running[key] for key in ("running", "machine", "reason", "first_change_now")] == [True, "m1", None, 1]
    assert [len(client.edges(tool=tool, since=day)) for day in ("2001-01-01", "2999-01-01")] == [2, 0]
    assert kind_of(server.http.get("/v1/edges?since=yesterday")) == "invalid"
    assert server.http.get("/v1/edges", params={"tool": tool, "limit": 1}).json()["next"]


def test_the_most_worn_come_first_and_a_part_of_a_name_finds_them(server, client, tool):
    for name, wear_um in {"Fräser-a": 320, "Fräser-b": 910, "Fräser-c": None, "Fräser-d": 500, "50%": None}.items():
        post(server, hole(f"{tool}/{name}", 1, machine=f"{tool}-mill"))
        measure(server, f"{tool}/{name}", wear_um)
    found = client.tools(search=f"{tool.lower()} FRÄSER", order="urgency")
    assert [each["tool"][-1] for each in found] == list("bdac")
    assert len(client.tools(machine=f"{tool}-mill", search="%")) == 1
    assert client.tools(machine=f"{tool}-mill", search="[(*") == []


@pytest.mark.parametrize("path", ["passes", "tools", "edges", "journal"])
def test_a_list_comes_as_csv_in_which_text_stays_text(plain_server, tool, path):
    name = f'=HYPERLINK("x", "{tool}")'
    post(plain_server, hole(name, 1, machine="@m,1"))
    post(plain_server, {"process": "drilling", "tool": name}, 200, "/v1/gaps")
    reply = plain_server.http.get(f"/v1/{path}", params={"tool": name}, headers={"Accept": "text/csv"})
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    assert reply.text == plain_server.http.get(f"/v1/{path}", params={"tool": name, "format": "csv"}).text
    (row,) = csv.DictReader(io.StringIO(reply.text))
    (item,) = plain_server.http.get(f"/v1/{path}", params={"tool": name}).json()["items"]
    assert (row["tool"], row.get("machine", "'@m,1"), row["edge"]) == (f"'{name}", "'@m,1", "1")
    if "wear_um" in item:
        assert float(row["wear_um.estimate"]) == item["wear_um"]["estimate"]
        assert row["reasons"].startswith(item["reasons"][0]["code"])


def test_csv_gives_the_whole_list_unless_it_is_limited(plain_server, tool):
    post(plain_server, counted(tool, "a"))
    with plain_server.plant.store() as store, store.database.writing() as connection:
        row = dict(connection.execute(tables.passes.select().filter_by(tool=tool)).mappings().one())
        copies = [row | {"id": None, "call_id": None, "edge": 2, "number": number} for number in range(1, 1101)]
        connection.execute(tables.passes.insert(), copies)
    query = {"tool": tool, "format": "csv"}
    assert len(plain_server.http.get("/v1/passes", params=query).text.splitlines()) == 1 + 1101
    page = plain_server.http.get("/v1/passes", params=query | {"limit": 1000})
    rest = plain_server.http.get("/v1/passes" + page.links["next"]["url"])
    assert [len(each.text.splitlines()) for each in (page, rest)] == [1 + 1000, 1 + 101]
    assert "turning," in plain_server.http.get("/v1/processes?format=csv").text


def test_rows_that_await_a_new_model_are_marked(plain_server, tool):
    plant, name = plain_server.plant, f"late-{tool}"
    plant.register(name, rig.counted_bundle(name, life_passes=9))
    post(plain_server, counted(tool, "a", process=name))
    newer = plant.register(name, rig.counted_bundle(name, life_passes=8))
    with Client(plain_server.url) as client, plant.store() as store:
        # The edge can't be assessed anew while its pass can't be read.
        stored = tables.events.update().filter_by(process=name)
        with store.database.writing() as connection:
            payload = connection.execute(tables.events.select().filter_by(process=name)).one().payload
            connection.execute(stored.values(payload=b"damaged"))
        rig.registry.promote(store, newer)
        assert client.tools(name)[0]["stale"]
        assert "continue (stale)" in plain_server.http.get("/mtconnect/assets", params={"process": name}).text
        with store.database.writing() as connection:
            connection.execute(stored.values(payload=payload))
        rig.until(lambda: "stale" not in client.tools(name)[0], "the edge to be assessed anew")
        assert client.tools(name)[0]["model"] == newer


def assets_of(server, tool):
    """An edge in each state, with names that XML must escape."""
    for name, passes in {"new <&> \uffff": 1, "worn": 22}.items():
        for number in range(1, passes + 1):
            post(server, hole(f"{tool}/{name}", number, machine=tool, tool_age_s=30 * number))
    post(server, counted(f"{tool}/counted", "a", machine=tool))
    return server.http.get("/mtconnect/assets", params={"machine": tool}).content


def test_running_edges_are_mtconnect_assets(plain_server, tool):
    names = {"": assets.NAMESPACE}
    new, worn, only_counted = ElementTree.fromstring(assets_of(plain_server, tool)).iterfind(".//CuttingTool", names)
    assert [[status.text for status in each.iterfind(".//Status", names)] for each in (new, worn)] == [
        ["USED", "AVAILABLE"], ["EXPIRED"]
    ]  # fmt: skip
    lives = {life.get("type"): (float(life.text), life.get("limit")) for life in worn.iterfind(".//ToolLife", names)}
    assert (lives["PART_COUNT"], lives["MINUTES"], lives["WEAR"][1]) == ((22, "22"), (11, "11"), "0.3")
    assert [life.get("limit") for life in only_counted.iterfind(".//ToolLife", names)] == ["20", "10"]


def test_an_edge_that_has_a_count_and_no_pass_is_listed_everywhere(new_plant):
    with new_plant().serve() as server:
        server.http.post("/v1/counts", json={"process": "turning", "tool": "reground", "passes": 3}).raise_for_status()
        for path in ("/mtconnect/assets?count=10", "/v1/tools?format=csv", "/"):
            assert "reground" in server.http.get(path).raise_for_status().text


def test_assets_are_chosen_by_type_count_and_removed(plain_server, tool):
    def listed(**query):
        root = ElementTree.fromstring(plain_server.http.get("/mtconnect/assets", params=query | {"machine": tool}).text)
        return {
            each.get("toolId").removeprefix(tool): (each.get("removed"), each.findtext(".//{*}Status"))
            for each in root.iterfind(".//{*}CuttingTool")
        }

    for name in "abc":
        post(plain_server, counted(tool + name, "first", machine=tool))
    time.sleep(1)  # Timestamps are in whole seconds.
    change(plain_server, f"{tool}b", "turning", reason="broken")
    running, removed = {"a": (None, "USED"), "c": (None, "USED")}, {"b": ("true", "BROKEN")}
    assert listed() == listed(type="CuttingTool", removed="false", count=100) == running
    assert (listed(type="File"), len(listed(count=1))) == ({}, 1)
    assert (listed(removed="true"), listed(removed="true", count=1)) == (running | removed, removed)


@pytest.mark.slow
def test_the_assets_are_valid_against_the_schema(plain_server, tool, public_machines):
    folder = public_machines / "schemas"
    schema = xmlschema.XMLSchema(str(folder / "MTConnectAssets_2.4_1.0.xsd"), base_url=str(folder), allow="sandbox")
    schema.validate(assets_of(plain_server, tool).decode())
    change(plain_server, post(plain_server, counted(f"{tool}-removed", "first"))["tool"], "turning")
    schema.validate(plain_server.http.get("/mtconnect/assets?removed=true").text)
    schema.validate(assets.document([]).decode())
    assert not schema.is_valid(assets.document([]).decode().replace("instanceId", "instance"))
