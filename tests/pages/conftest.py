import itertools
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pages.floor import KEY, READ_KEY
from tests.pages.tablet import TABLET, new_tablet
from tests.service import rig
from toolwear import Client

PATIENCE_MS = 20_000

_names = itertools.count(1)


@pytest.fixture(scope="package")
def bundles():
    return {
        "drilling": rig.drilling_bundle(served=["age_only", "linear"]),
        "counted": rig.counted_bundle("counted", life_passes=10, simulated=True),
    }


@pytest.fixture(scope="package")
def floor(bundles, tmp_path_factory):
    """One server for all these tests, each of which has tools of its own."""
    plant = rig.Plant(tmp_path_factory.mktemp("floor"), bundles)
    with (
        plant.serve(TOOLWEAR_API_KEYS=KEY, TOOLWEAR_READ_KEYS=READ_KEY) as server,
        Client(server.url, key=KEY) as server.client,
    ):
        server.http.headers["Authorization"] = f"Bearer {KEY}"
        yield server


# Playwright keeps an event loop in this thread, so it must stop before any other module's tests.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def tablet(browser, floor):
    return new_tablet(browser, floor.url, KEY)


@pytest.fixture(scope="module")
def colleague(browser, floor):
    """A second tablet, in another time zone."""
    return new_tablet(browser, floor.url, KEY, timezone_id="Asia/Tokyo", locale="en-GB")


@pytest.fixture
def page(tablet, floor):
    """A tablet that has signed in. It must fetch nothing from elsewhere, and run into no error."""
    trouble = []
    listeners = {
        "request": lambda request: request.url.startswith((floor.url, "data:")) or trouble.append(request.url),
        "pageerror": lambda error: trouble.append(error),
    }
    for event, listener in listeners.items():
        tablet.on(event, listener)
    yield tablet
    for event, listener in listeners.items():
        tablet.remove_listener(event, listener)
    tablet.context.set_offline(False)
    tablet.set_viewport_size(TABLET)
    assert trouble == []


@pytest.fixture
def stranger(browser, floor):
    """A browser that has not signed in."""
    opened = new_tablet(browser, floor.url, service_workers="allow")
    with opened.context:
        yield opened


@pytest.fixture
def tool():
    return f"T{next(_names):03}"
