from contextlib import suppress

import httpx
import pytest

from tests.pipeline.shop import started
from tests.service.rig import free_port, until
from toolwear_training.pipeline import counted, train
from toolwear_training.pipeline.template import create_workspace
from toolwear_training.pipeline.workspace import init_git


@pytest.fixture(autouse=True)
def _own_store(monkeypatch):
    monkeypatch.delenv("TOOLWEAR_DATABASE_URL", raising=False)
    monkeypatch.delenv("TOOLWEAR_ARCHIVE_URL", raising=False)
    monkeypatch.delenv("DVC_EXP_BASELINE_REV", raising=False)


@pytest.fixture
def workspace(tmp_path):
    create_workspace(tmp_path / "the plant")
    init_git(tmp_path / "the plant")
    return tmp_path / "the plant"


@pytest.fixture
def flows(monkeypatch):
    """The names of the flows that the stages ran, each as a plain map: Prefect takes seconds to start."""
    ran = []

    def run_flow(name, work, workspace, **_):
        ran.append(name)
        return work(map)

    for module in (train, counted):
        monkeypatch.setattr(module, "run_flow", run_flow)
    return ran


@pytest.fixture(scope="session")
def prefect(tmp_path_factory):
    """A client of a shared Prefect server."""
    port = free_port()
    start = ["server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui", "--analytics-off"]

    def healthy():
        with suppress(httpx.TransportError):
            return api.get("/health").is_success

    with (
        started(tmp_path_factory.mktemp("prefect"), "prefect", *start, PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false"),
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=60, trust_env=False) as api,
    ):
        until(healthy, "Prefect", 300)
        yield api


@pytest.fixture
def shared(prefect):
    """The settings with which a command uses that server, and one worker."""
    return {"PREFECT_API_URL": str(prefect.base_url).rstrip("/"), "TOOLWEAR_WORKERS": "1"}
