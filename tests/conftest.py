import os
from pathlib import Path

import pytest

from toolwear import garbage, telemetry

telemetry.switch_off()  # Tests import some of those libraries themselves.
garbage.collect_seldom()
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
