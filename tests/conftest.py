import gc
import os
from contextlib import suppress
from pathlib import Path

import pytest

from toolwear import telemetry

telemetry.switch_off()  # Tests import some of those libraries themselves.
gc.set_threshold(50_000)  # With so many libraries loaded, each collection is slow.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each command that a test starts would compile toolwear anew.
# As in training and serving. More threads only spin, and take the cores from the other test workers.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")


def _public(folder):
    root = os.environ.get("TOOLWEAR_TEST_DATA")
    if not root or not (Path(root) / folder).is_dir():
        pytest.skip(f"TOOLWEAR_TEST_DATA names no folder that holds {folder}/")
    return Path(root) / folder


@pytest.fixture(scope="session")
def public_data():
    return _public("data")


@pytest.fixture(scope="session")
def public_formats():
    return _public("formats")


@pytest.fixture(scope="session")
def public_machines():
    return _public("machines")


@pytest.fixture(scope="session")
def simulated_milling(tmp_path_factory):
    """A small simulated dataset folder."""
    from toolwear.datasets.simulator import simulate

    return simulate("demo-milling", tmp_path_factory.mktemp("data") / "demo-milling", tools=4, passes=10, samples=4000)


@pytest.fixture(scope="session")
def milling_bundle(simulated_milling):
    """The default model, trained on that dataset, as bytes."""
    from toolwear.models.bundle import pack
    from toolwear_training.pipeline.loading import load_lives
    from toolwear_training.pipeline.params import params_for
    from toolwear_training.pipeline.presets import apply_preset
    from toolwear_training.scoring.nested import train

    params = apply_preset(params_for(None, "demo-milling") | {"candidates": []})
    process, lives = load_lives([simulated_milling], params["features"])
    return pack(train("demo-milling", process, lives, params).bundle)


@pytest.fixture(scope="session")
def prefect(tmp_path_factory):
    """A client of a shared Prefect server."""
    import httpx

    from tests.pipeline.shop import started
    from tests.service.rig import free_port, until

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
