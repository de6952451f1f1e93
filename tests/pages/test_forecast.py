"""The card of what each method says, on a tool's page."""

import re

import pytest
from playwright.sync_api import expect

from tests.model.playing import milled
from tests.pages.tablet import open_tool, refresh
from toolwear.models.model import open_model


@pytest.mark.slow
def test_the_forecast_is_fetched_once_for_each_pass_and_not_with_a_refresh(page, floor, tool, milling_bundle):
    floor.plant.register("demo-milling", milling_bundle)
    channels, made = open_model(milling_bundle).process.channels, iter(milled())

    def cut():
        each = next(made)
        signals = dict(zip(channels, each.signals, strict=True))
        floor.client.send_pass("demo-milling", signals=signals, **vars(each.pass_) | {"tool": tool})

    cut()
    fetched = []
    page.route("**/tool/methods?*", lambda route: (fetched.append(route.request.url), route.continue_()))
    open_tool(page, tool, "demo-milling")
    lines = page.locator("#methods polyline.signal")
    expect(lines).to_have_count(2)
    assert [len(line.get_attribute("points").split()) for line in lines.all()] == [400, 400]
    refresh(page)
    cut()
    with page.expect_response("**/tool/methods?*"):
        refresh(page)
    page.unroute("**/tool/methods?*")
    assert [re.search(r"number=(\d+)", each)[1] for each in fetched] == ["1", "2"]
