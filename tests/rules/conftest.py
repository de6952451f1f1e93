import itertools

import pytest

from tests.rules.calls import ADMIN_KEY, KEY
from tests.service import rig
from tests.service.conftest import postgres  # noqa: F401
from toolwear import Client

_names = itertools.count(1)


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/toolwear.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def plant(tmp_path, database_url):
    return rig.Plant(tmp_path, {}, TOOLWEAR_DATABASE_URL=database_url)


@pytest.fixture
def store(plant):
    with plant.store() as opened:
        yield opened


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """A server with no process yet. Its `http` and `client` have an admin key."""
    plant = rig.Plant(tmp_path_factory.mktemp("shop"), {})
    with (
        plant.serve(TOOLWEAR_API_KEYS=KEY, TOOLWEAR_ADMIN_KEYS=ADMIN_KEY) as server,
        Client(server.url, key=ADMIN_KEY) as server.client,
    ):
        server.http.headers["Authorization"] = f"Bearer {ADMIN_KEY}"
        yield server


@pytest.fixture
def name():
    """For a process or a machine that no other test has."""
    return f"n{next(_names)}"
