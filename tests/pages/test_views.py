"""The lists, what a tool's page shows, the processes, and getting in."""

import re

import pytest
from playwright.sync_api import expect

from tests.pages.floor import KEY, READ_KEY, count, drill
from tests.pages.tablet import (
    PHONE,
    TABLET,
    WALL,
    choose,
    follow,
    named,
    new_tablet,
    open_tool,
    press,
    refresh,
    tap,
    type_in,
)
from tests.service import rig
from tests.service.calls import codes
from toolwear.store import edges as stored_edges
from toolwear.store import registry
from toolwear.store.floor import estimates
from toolwear.store.process_tables import processes

NAMES = ".edges .name a"
ODD_NAME = "<img src=x>&Fräser 6/7 " + "W" * 80


@pytest.fixture(scope="module")
def cell(floor):
    """The machine `cell`, with a tool at each stage."""
    for tool, passes in {"cell/a-worn": 21, "cell/z-worst": 5, "cell/fresh": 2, ODD_NAME: 8}.items():
        drill(floor, tool, range(1, passes + 1), "cell")
    floor.client.measure("drilling", "cell/z-worst", 910)
    return ["cell/z-worst", "cell/a-worn", ODD_NAME, "cell/fresh"]


def test_the_worst_tool_comes_first_and_change_now_stands_beside_no_passes_left(page, cell):
    page.goto("/?machine=cell")
    expect(page.locator(NAMES)).to_have_text(cell)
    expect(page.locator("#count-change_now b")).to_have_text("2")
    expect(page.locator("li.change_now .change")).to_have_text(["Change now"] * 2)
    expect(page.locator("li .change").last).to_contain_text(re.compile(r"in \d+ passes"))
    tap(page.locator("#count-change_now"))
    expect(page.locator(NAMES)).to_have_text(cell[:2])
    tap(page.locator(NAMES).first)
    expect(page.locator("#now dd").first).to_have_text("now")


def test_search_takes_a_part_of_a_name_as_it_is_typed_and_filters_survive_the_way_back(page, cell):
    page.goto("/")
    choose(page, "Machine", "cell")
    expect(page.locator(NAMES)).to_have_text(cell)
    for text, found in {"FRÄS": [ODD_NAME], "%": [], "z worst": cell[:1], "WOR": cell[:2]}.items():
        type_in(page, "Search", text)
        expect(page.locator(NAMES)).to_have_text(found)
    for way_back in ("← Back to the list", "Tools"):
        tap(page.locator(NAMES).first)
        follow(page, way_back)
        expect(named(page, "combobox", "Machine")).to_have_value("cell")
        expect(page.locator(NAMES)).to_have_text(cell[:2])


def test_the_list_refreshes_by_itself_and_keeps_the_focus(browser, floor, tool):
    count(floor, tool, [1], machine=tool)
    wall = new_tablet(browser, floor.url, READ_KEY, refreshes_by_itself=True)
    with wall.context:
        wall.clock.install()
        wall.goto(f"/?machine={tool}")
        wall.locator(NAMES).focus()
        count(floor, "newcomer", range(1, 6), machine=tool)
        wall.clock.run_for(5000)
        expect(wall.locator(NAMES)).to_have_text(["newcomer", tool])
        expect(named(wall, "link", tool)).to_be_focused()


def test_a_stale_page_says_so_wherever_it_is_scrolled(page, cell):
    page.set_viewport_size(PHONE)
    page.goto("/")
    named(page, "link", "Find a tool that has been taken out").scroll_into_view_if_needed()
    page.context.set_offline(True)
    refresh(page)
    assert page.evaluate("scrollY") > 0
    expect(page.locator("#offline")).to_be_in_viewport(ratio=1)


def test_a_slow_refresh_never_replaces_a_later_one(page, floor, tool):
    count(floor, tool, [1])
    open_tool(page, tool, "counted")
    # The next fetch gets its reply at once, and hands it over only when told to.
    page.evaluate("""() => new Promise((answered) => {
        const prompt = fetch;
        window.fetch = async (...call) => {
            window.fetch = prompt;
            const text = await (await prompt(...call)).text();
            await new Promise((handOver) => { window.handOver = handOver; answered(); });
            return new Response(text);
        };
        window.slow = refresh();
    })""")
    floor.client.judge("counted", tool, "broken")
    refresh(page)
    page.evaluate("handOver(), slow")
    expect(page.locator("#title .badge")).to_contain_text("Change now")


def test_a_reload_while_the_server_is_down_waits_for_it_and_shows_no_advice(browser, bundles, tmp_path):
    page = new_tablet(browser, None, service_workers="allow")
    with rig.Plant(tmp_path, {"counted": bundles["counted"]}).serve() as server, page.context:
        server.http.post("/v1/passes", json={"process": "counted", "tool": "T1", "pass": 1}).raise_for_status()
        page.goto(f"{server.url}/?process=counted")
        rig.until(
            lambda: page.evaluate("navigator.serviceWorker.ready.then((it) => it.active.state)") == "activated",
            "the worker",
        )
        server.kill()
        page.reload()
        expect(page.locator("h1")).to_have_text("The server is not answering")
        expect(page.locator("body")).not_to_contain_text("Continue")
        server.start()
        expect(page.locator(NAMES)).to_have_text(["T1"])


def test_advice_from_a_model_that_no_longer_serves_is_marked_and_never_green(page, floor):
    floor.plant.register("stuck", rig.counted_bundle("stuck", life_passes=4, simulated=True))
    count(floor, "due", range(1, 5), "press", "stuck")
    count(floor, "new", [1], "press", "stuck")
    # A model that can't be loaded keeps the rows stale for as long as the test needs.
    with floor.plant.store() as store, registry.changing(store.database) as connection:
        connection.execute(processes.update().filter_by(name="stuck").values(serving="stuck:lost"))
    page.goto("/?process=stuck")
    expect(page.locator(".edges .badge")).to_have_text(["■ Change now Not up to date", "Not up to date"])
    expect(page.locator("#count-continue:not(.continue)")).to_contain_text("not all up to date")
    follow(page, "new")
    expect(page.locator("#title .badge")).to_have_text("Not up to date")

    with floor.plant.store() as store:
        registry.remove(store, "stuck")
    page.reload()
    expect(page.locator("#title .badge")).to_have_text("Not up to date")


def test_an_address_with_no_edge_follows_its_tool(page, floor, tool):
    count(floor, tool, range(1, 4))
    open_tool(page, tool, "counted")
    floor.client.change_tool("counted", tool, "scheduled")
    count(floor, tool, range(1, 3))
    refresh(page)
    expect(page.locator("#title")).to_contain_text("edge 2 · pass 2")
    expect(page.locator("input[name=edge][value='1']")).to_have_count(1)  # Only the button that undoes the change.


def test_a_long_edge_is_drawn_with_a_bounded_number_of_points_that_ends_on_its_last_pass(floor, cell):
    with floor.plant.store() as store:
        with store.database.reading() as connection:
            edge = stored_edges.find(connection, "drilling", "cell/a-worn", 1)
        assert [number for number, *_ in estimates(store.database, edge, 5)] == [4, 9, 14, 19, 21]


def test_every_control_is_large_enough_for_a_glove(page, cell):
    sizes = "all => all.map(each => each.getBoundingClientRect()).map(box => Math.min(box.width, box.height))"
    for size in (PHONE, TABLET):
        page.set_viewport_size(size)
        for address in ("/?machine=cell", "/tool?process=drilling&tool=cell/z-worst", "/machine?machine=cell"):
            page.goto(address)
            controls = page.locator(":is(button, input, select, summary, .button, nav a, .edges li):visible")
            assert min(controls.evaluate_all(sizes)) >= 56, address


def test_no_page_scrolls_sideways(page, cell):
    page.goto("/?machine=cell")
    tool = named(page, "link", ODD_NAME).get_attribute("href")
    lists = ("/", "/due?hours=168", "/machines", "/removed", "/processes")
    for address in (*lists, tool, "/machine?machine=cell", "/process?process=drilling", "/value", "/nothing"):
        page.goto(address)
        for size in (PHONE, TABLET):
            page.set_viewport_size(size)
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], address


def test_a_wall_screen_shows_twenty_tools_in_large_type(page, floor):
    for index in range(20):
        count(floor, f"wall/T{index}", [1], "wall")
    page.set_viewport_size(WALL)
    page.goto("/?machine=wall")
    expect(page.locator(".edges li").last).to_be_in_viewport(ratio=1)
    expect(page.locator("#count-continue b")).to_have_text("20")
    expect(page.locator("li .change small").first).to_be_visible()  # "Change", or it reads "Continue in 9 passes".
    assert page.locator(NAMES).first.evaluate("link => parseFloat(getComputedStyle(link).fontSize)") >= 28


def test_a_removed_edge_is_found_and_opened_though_its_tool_runs_on(page, floor, tool):
    count(floor, tool, range(1, 4))
    floor.client.change_tool("counted", tool, "broken")
    count(floor, tool, [1])
    page.goto("/")
    follow(page, "Find a tool that has been taken out")
    type_in(page, "Search", tool.lower())
    expect(page.locator(NAMES)).to_have_text([f"{tool}, edge 1"])
    expect(page.locator(".edges li")).to_contain_text("counted (simulated)")
    tap(page.locator(NAMES))
    expect(page.locator("#title .badge")).to_contain_text(re.compile("Taken out .* broken"))
    expect(named(page, "link", "Go to edge 2")).to_be_visible()


def test_the_earlier_edges_of_a_tool_are_not_those_of_one_whose_name_begins_alike(page, floor, tool):
    for name in (tool, f"{tool}0"):
        count(floor, name, [1])
        floor.client.change_tool("counted", name, "scheduled")
        count(floor, name, [1])
    open_tool(page, tool, "counted")
    follow(page, "Earlier edges")
    expect(page.locator(NAMES)).to_have_text([f"{tool}, edge 1"])


def test_a_tool_shows_its_basis_its_rise_and_its_curve_ahead(page, floor, tool):
    answer = drill(floor, tool, range(1, 9))
    open_tool(page, tool)
    expect(page.locator("#now")).to_contain_text(f"in {answer['change_in_passes']} passes")
    expect(page.locator("#now")).to_contain_text("rests on a model of measured wear")
    expect(page.locator("#now")).to_contain_text(f"+{max(answer['rise'].values()):.0f}%")
    assert len(page.locator("polyline.estimate").get_attribute("points").split()) == 8
    answered, ahead, limit = (
        page.locator(each).bounding_box() for each in ("polyline.estimate", "polyline.projection", "path.limit")
    )
    assert ahead["x"] > answered["x"] and ahead["y"] < limit["y"] + limit["height"] < answered["y"]


def test_a_counted_tool_shows_the_time_to_its_change_and_no_wear(page, floor, tool):
    count(floor, tool, range(1, 5))
    open_tool(page, tool, "counted")
    expect(page.locator("#now dd").first).to_have_text(re.compile(r"in 6 passes\s+6\smin of cutting"))
    expect(page.locator("#now")).to_contain_text("rests on the fixed life")
    expect(page.locator("main")).not_to_contain_text("µm")


def test_a_tool_to_inspect_shows_its_count_as_in_doubt(page, floor, tool):
    count(floor, tool, range(1, 5), tool)
    floor.client.report_gap("counted", tool)
    page.goto(f"/?machine={tool}")
    expect(page.locator("li.inspect .change")).to_have_text("Change look first 6 passes left, if sound")
    expect(page.locator(".bar")).to_have_count(0)


def test_the_edges_worth_measuring_are_marked(page, floor, tool):
    for number in range(1, 22):
        if "worth_measuring" in codes(drill(floor, tool, [number], tool)):
            break
    drill(floor, f"{tool}-new", [1], tool)
    page.goto(f"/?machine={tool}")
    expect(page.locator(".edges li", has_text="Worth measuring").locator("a")).to_have_text([tool])


def test_a_process_shows_its_model_its_drift_and_its_needs(page, floor, cell):
    described = {each["process"]: each for each in floor.client.processes()}
    page.goto("/processes")
    follow(page, "drilling")
    expect(page.locator("main")).to_contain_text(described["drilling"]["model"])
    status = floor.http.get("/v1/drift?process=drilling").json()["status"]
    expect(page.locator(f".card .badge.{status}")).to_be_visible()
    page.goto("/process?process=counted")
    expect(page.locator("#about li")).to_have_text([need.replace("`", "") for need in described["counted"]["needs"]])


def test_signing_in_leads_to_the_address_that_was_wanted_and_signing_out_locks_it(stranger, floor, cell):
    assert stranger.goto("/?machine=cell").status == 401
    type_in(stranger, "Key", "wrong\n")
    expect(stranger.locator("#message")).to_contain_text("doesn't know that key")
    type_in(stranger, "Key", f"{KEY}\n")
    expect(stranger.locator(NAMES)).to_have_text(cell)
    press(stranger, "Sign out")
    expect(stranger.locator("h1")).to_have_text("Sign in")
    assert stranger.goto("/").status == 401


@pytest.mark.parametrize(
    "wanted", ["//elsewhere.invalid/", "/\\elsewhere.invalid", "https://elsewhere.invalid", "/\t/a"]
)
def test_signing_in_never_leads_to_another_site(floor, wanted):
    assert floor.http.post("/sign-in", data={"key": KEY, "wanted": wanted}).headers["location"] == "/"


def test_the_api_docs_need_no_internet(page):
    page.goto("/processes")
    follow(page, "API")
    expect(page.locator(".opblock-summary-description", has_text="Assess and store a pass")).to_be_visible()


def test_a_key_that_only_reads_is_shown_no_forms(floor, cell):
    query = {"process": "drilling", "tool": "cell/z-worst"}
    assert 'action="/tool/' in floor.http.get("/tool", params=query).text
    shown = floor.http.get("/tool", params=query, headers={"Authorization": f"Bearer {READ_KEY}"}).text
    assert "910 µm" in shown and 'action="/tool/' not in shown
    wall = {"Authorization": f"Bearer {READ_KEY}"}
    assert 'type="checkbox"' not in floor.http.get("/machine?machine=cell", headers=wall).text
    assert floor.http.post("/machine/change", data={"machine": "cell"}, headers=wall).status_code == 403


@pytest.mark.parametrize(
    "address",
    [
        *("/tool", "/tools", "/index.html", "/?page=x", "/?process=none", "/tool?process=drilling&tool=none"),
        *(
            "/due?hours=-1",
            "/due?hours=nan",
            "/machine",
            "/tool/change",
            "/tool/reading",
            "/process",
            "/value?since=31.1.2027",
            "/v1/drift/report?process=none",
        ),
    ],
)
def test_a_wrong_address_gets_a_page_with_a_way_back(floor, address):
    reply = floor.http.get(address, headers={"Accept": "text/html"})
    assert 400 <= reply.status_code < 500 and reply.headers["content-type"].startswith("text/html")
    assert "Show the tools" in reply.text
