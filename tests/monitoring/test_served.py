"""Through real gateways, two of them on one database, and a real Prometheus."""

import contextlib
import inspect
import json
import re
import uuid

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.monitoring.plant import DEPLOY, FACING, cuts, program, prometheus, query, send
from tests.service import rig
from toolwear import Client
from toolwear.collect import metrics as collector_metrics
from toolwear.models.bundle import pack, untrained
from toolwear.process_file import process_from
from toolwear.store import jobs, registry
from toolwear_services.monitoring import gauges
from toolwear_services.monitoring.gauges import MOST_MACHINES
from toolwear_services.monitoring.monitor import Monitor

KEY, READ_KEY = "a-key-for-the-test", "a-key-for-prometheus"
COLLECTOR_METRICS = r"toolwear_(?:machine|collector)_(?!status)\w+"
ODD = 'odd "</script>\\ ü'


def play(client, machine, *seeds, process="facing", off_um=None, **options):
    """The last edge is left running. With `off_um`, each is measured at its end, that far from the truth."""
    for seed in seeds:
        edge = list(cuts(seed, **options))
        answer = send(client, edge, process=process, machine=machine)
        if off_um is not None:
            client.measure(process, machine, edge[-1][2] + off_um, edge=answer["edge"])


def count(client, tool, passes, **more):
    """Passes of 10 s, of a process that has a fixed life of 50 s and nothing else."""
    return [client.send_pass("counted", tool, id=uuid.uuid4().hex, cut_s=10, **more) for _ in range(passes)][-1]


def gauge(server, name, **labels):
    found = [each for each in samples(server, f"toolwear_{name}") if labels.items() <= each.labels.items()]
    return [each.value for each in found]


def samples(server, name):
    text = server.http.get("/metrics", headers={"Authorization": f"Bearer {KEY}"}).text
    return [each for family in text_string_to_metric_families(text) for each in family.samples if each.name == name]


@pytest.fixture(scope="module")
def bundles(facing_bundle):
    counted = untrained("counted", process_from({"life_s": 50}, "the test"))
    return {"facing": facing_bundle, "day-one": pack(untrained("day-one", FACING)), "counted": pack(counted)}


@pytest.fixture(scope="module")
def shop(tmp_path_factory, bundles):
    """The first gateway has served a sound machine, one that drifts, one with a dead sensor and one past its limit."""
    plant = rig.Plant(tmp_path_factory.mktemp("plant"), bundles, TOOLWEAR_API_KEYS=KEY, TOOLWEAR_READ_KEYS=READ_KEY)
    with plant.serve() as first, plant.serve() as second, Client(first.url, key=KEY) as client:
        play(client, "sound", 100, 101, 102, passes=8, off_um=0)
        play(client, ODD, 103, 104, 105, passes=8, gains=(1.5, 1))
        play(client, "deaf", 106, 107, passes=8, gains=(1, 0))
        play(client, "late", 108, passes=15)
        count(client, "D1", 2, machine="drill")
        client.drift("facing")
        client.report_machines([{"machine": "drill", "status": "ok"}])
        with plant.store() as store, jobs.recorded(store.database, "backup"):
            pass
        yield client, first, second


def test_each_machine_is_judged_alone(shop):
    client, *_ = shop
    statuses = {name: client.drift("facing", machine=name)["status"] for name in ("sound", ODD, "late", "unknown")}
    assert statuses == {"sound": "stable", ODD: "drifting", "late": "too_few_passes", "unknown": "too_few_passes"}
    drift = client.drift("facing")
    assert drift["status"] == "drifting"
    assert {(each["machine"], each["channel"], each["kind"]) for each in drift["features"]} == {
        (ODD, "force", "shift"),
        ("deaf", "vibration", "bad_signal"),
    }


def test_replicas_agree_on_state_and_each_counts_its_own_traffic(shop):
    client, first, second = shop
    with Client(second.url, key=KEY) as other:
        assert other.drift("facing") == client.drift("facing")
    assert samples(first, "toolwear_drifting_channels") == samples(second, "toolwear_drifting_channels") != []
    assert sum(each.value for each in samples(first, "toolwear_passes_total")) == 24 + 24 + 16 + 15 + 2
    assert samples(second, "toolwear_passes_total") == []


def test_only_a_tool_that_cuts_on_past_its_limit_is_counted(shop):
    found = samples(shop[1], "toolwear_tools_cutting_past_limit")
    assert [(each.labels["machine"], each.value) for each in found] == [("late", 1)]


def test_a_call_without_a_known_process_is_refused(shop):
    http, headers = shop[1].http, {"Authorization": f"Bearer {KEY}"}
    assert http.get("/v1/drift?process=nothing", headers=headers).status_code == 404
    assert http.get("/v1/drift", headers=headers).status_code == 422
    assert "No verdict yet" in http.get("/v1/drift/report?process=day-one", headers=headers).text


def test_every_panel_and_alert_reads_series_that_prometheus_has(shop, tmp_path):
    _, *gateways = shop
    boards = [json.loads(path.read_text()) for path in (DEPLOY / "grafana/dashboards").glob("*.json")]
    panels = [target["expr"] for board in boards for panel in board["panels"] for target in panel["targets"]]
    alerts = set(re.findall(r"toolwear_\w+", (DEPLOY / "prometheus/alerts.yml").read_text(encoding="utf-8")))
    assert len(boards) == 3
    of_collector = {name for each in [*panels, *alerts] for name in re.findall(COLLECTOR_METRICS, each)}
    source = inspect.getsource(collector_metrics)
    assert [name for name in of_collector if name not in source] == []
    with prometheus(tmp_path, [each.port for each in gateways], READ_KEY) as address:
        for expression in [each for each in [*panels, *alerts] if not re.search(COLLECTOR_METRICS, each)]:
            filled = expression.replace("$process", ".*").replace("$__rate_interval", "1m")
            rig.until(lambda filled=filled: query(address, filled), expression, seconds=120)


def test_the_report_draws_in_a_browser_with_no_network(shop):
    playwright = pytest.importorskip("playwright.sync_api")
    url, asked = f"{shop[1].url}/v1/drift/report?process=facing", []
    with playwright.sync_playwright() as driver, driver.chromium.launch(executable_path=program("chromium")) as browser:
        page = browser.new_page(extra_http_headers={"Authorization": f"Bearer {KEY}"})
        page.route("**/*", lambda route: route.continue_() if route.request.url == url else asked.append(route))
        page.goto(url)
        page.get_by_text("Drift in column 'deaf: vibration: dead'").wait_for()
        assert page.title() == "Drift of facing"
        assert page.locator("#summary").inner_text() == shop[0].drift("facing")["summary"]
        page.locator(".js-plotly-plot").first.wait_for()
    assert asked == []


@pytest.fixture(scope="module")
def alone(tmp_path_factory, bundles):
    """Each test has the processes to itself, by the name of its machine or its tools."""
    with rig.Plant(tmp_path_factory.mktemp("plant"), bundles).serve() as server, Client(server.url) as client:
        yield client, server


def test_gauges_follow_a_fixed_life_at_once(alone):
    client, server = alone
    of = {"process": "counted", "machine": "saw"}
    count(client, "S1", 1, machine="saw")
    answer = count(client, "S2", 3, machine="saw")
    assert gauge(server, "next_change_seconds", **of) == [answer["change_in_s"]] == [20]
    assert gauge(server, "next_change_passes", **of) == [2]

    assert count(client, "S2", 2)["action"] == "change_now"
    assert gauge(server, "tools", process="counted", action="change_now") == [1]
    assert gauge(server, "tools_cutting_past_limit", **of) == []
    overrun = count(client, "S2", 1)
    assert gauge(server, "tools_cutting_past_limit", **of) == [1]
    client.void_pass("counted", "S2", id=overrun["id"])
    assert gauge(server, "tools_cutting_past_limit", **of) == []

    client.change_tool("counted", "S2", "worn")
    client.change_tool("counted", "S1", "broken")
    assert [gauge(server, name, process="counted") for name in ("edges_ended", "edges_ended_unwarned")] == [[2], [1]]
    client.drift("counted")
    assert gauge(server, "basis_info", process="counted", basis="fixed_life") == [1]
    assert gauge(server, "drift_status", process="counted") == []


def test_voided_passes_are_no_drift(alone):
    client, _ = alone
    play(client, "voiding", 100, 101)
    play(client, "voiding", 102, gains=(1, 0), passes=10)
    assert client.drift("facing", machine="voiding")["status"] == "drifting"
    client.void_pass("facing", "voiding", 4)
    assert client.drift("facing", machine="voiding")["status"] == "stable"


def test_a_removed_process_leaves_the_gauges(tmp_path, bundles):
    with rig.Plant(tmp_path, bundles).store() as store:
        monitor = Monitor(store, lambda name: registry.serving_model(store, name))

        def shown():
            monitor.check_all()
            return {labels.get("process") for _, labels, _ in gauges.of_store(store) + gauges.of_monitor(monitor)}

        assert shown() == {None, *bundles}
        registry.remove(store, "counted")
        assert shown() == {None, "facing", "day-one"}


@pytest.fixture(params=["sqlite", "postgresql"])
def plant(request, tmp_path, bundles):
    if request.param == "postgresql" and not rig.POSTGRES:
        pytest.skip("PostgreSQL is not installed")
    with rig.Postgres() if request.param == "postgresql" else contextlib.nullcontext() as postgres:
        database = {"TOOLWEAR_DATABASE_URL": postgres.new_database()} if postgres else {}
        yield rig.Plant(tmp_path, bundles, **database)


def test_the_verdict_follows_passes_measurements_and_tool_changes(plant):
    with plant.serve() as server, Client(server.url) as client:
        assert client.drift("facing")["status"] == "too_few_passes"
        for machine in range(4):
            play(client, f"m{machine}", 100 + machine, passes=5, off_um=150)
        drift = client.drift("facing")
        assert (drift["status"], drift["error"]["edges"], drift["error"]["rising"]) == ("stable", 4, True)
        assert drift["error"]["mae_um"] == pytest.approx(150, abs=15)
        assert client.drift("facing", machine="m0")["error"]["edges"] == 1

        play(client, "m0", 110, 111, gains=(1, 2), passes=15)
        assert {each["channel"] for each in client.drift("facing")["features"]} == {"vibration"}
        assert samples(server, "toolwear_tools_cutting_past_limit")
        play(client, "m0", 112, passes=3)
        assert client.drift("facing")["status"] == "stable"
        assert not samples(server, "toolwear_drifting_channels") + samples(server, "toolwear_tools_cutting_past_limit")


@pytest.mark.slow
def test_callers_can_not_make_labels_without_bound(tmp_path, bundles):
    with rig.Plant(tmp_path, bundles).serve() as server, Client(server.url) as client:
        for machine in range(MOST_MACHINES + 3):
            server.http.get(f"/path-{machine}")
            server.http.get(f"/v1/drift?process=process-{machine}")
            play(client, f"m{machine}", 100, process="day-one", passes=10, gains=(0, 1))
        assert len(client.drift("day-one")["features"]) == MOST_MACHINES + 3
        assert len(samples(server, "toolwear_failed_signal_ratio")) == MOST_MACHINES + 1
        assert not re.search(r"path-\d|process-\d", server.http.get("/metrics").text)
