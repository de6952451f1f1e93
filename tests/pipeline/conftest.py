import pytest

from toolwear_training.pipeline.workspace import create_workspace


@pytest.fixture(autouse=True)
def _own_store(monkeypatch):
    monkeypatch.delenv("TOOLWEAR_DATABASE_URL", raising=False)
    monkeypatch.delenv("TOOLWEAR_ARCHIVE_URL", raising=False)


@pytest.fixture
def workspace(tmp_path):
    create_workspace(tmp_path / "the plant")
    return tmp_path / "the plant"
