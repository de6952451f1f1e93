import itertools

import pytest

from tests.service import rig
from toolwear import Client
from toolwear.models.bundle import Bundle, pack, unpack

_names = itertools.count(100_001)
"""Far from every name that a test or the simulator gives, since the tests of one worker share its servers."""


@pytest.fixture(scope="session")
def drilling_bundle():
    return rig.drilling_bundle(served=["age_only", "linear"])


@pytest.fixture(scope="session")
def other_drilling_bundle():
    return rig.drilling_bundle(served=["age_only"])


@pytest.fixture(scope="session")
def bundles(milling_bundle, drilling_bundle):
    day_one = Bundle("day-one", unpack(drilling_bundle).process, needs=("Measure.",))
    trained = {"demo-milling": milling_bundle, "drilling": drilling_bundle}
    return trained | {"day-one": pack(day_one), "turning": rig.counted_bundle("turning", life_passes=20, life_s=900)}


@pytest.fixture(scope="session")
def postgres():
    if not rig.POSTGRES:
        pytest.skip("PostgreSQL is not installed")
    with rig.Postgres() as running:
        yield running


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_plant(request, tmp_path_factory, bundles):
    """Makes a workspace with four processes and a database of its own."""
    postgres = request.param == "postgresql" and request.getfixturevalue("postgres")

    def make(**settings):
        database = {"TOOLWEAR_DATABASE_URL": postgres.new_database()} if postgres else {}
        return rig.Plant(tmp_path_factory.mktemp("plant"), bundles, **database | settings)

    make.postgres = postgres
    return make


@pytest.fixture(scope="session")
def server(new_plant):
    """On each database in turn. Tests share it, each with tools of its own."""
    with new_plant().serve() as running:
        yield running


@pytest.fixture(scope="session")
def plain_server(tmp_path_factory, bundles):
    """For what doesn't depend on the database."""
    with rig.Plant(tmp_path_factory.mktemp("plant"), bundles).serve() as running:
        yield running


@pytest.fixture
def client(server):
    with Client(server.url, patience_s=5) as connected:
        yield connected


@pytest.fixture
def plain_client(plain_server):
    with Client(plain_server.url, patience_s=5) as connected:
        yield connected


@pytest.fixture
def tool():
    return f"T{next(_names)}"
