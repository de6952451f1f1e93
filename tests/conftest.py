import os
from pathlib import Path

import pytest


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
