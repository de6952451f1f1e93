import pytest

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
