import pytest

from tests.service import rig
from tests.service.conftest import postgres  # noqa: F401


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
