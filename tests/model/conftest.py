import pytest

from toolwear.models.model import open_model


@pytest.fixture(scope="session")
def model(milling_bundle):
    return open_model(milling_bundle)
