import pytest
from toolwear_training.fit import train
from toolwear_training.params import params_for
from toolwear_training.presets import apply_preset

from tests.monitoring.plant import FACING, lives
from toolwear.models.bundle import pack


@pytest.fixture(scope="session")
def facing_bundle():
    params = params_for(None, "facing") | {"candidates": [], "served": ["age_only", "linear"]}
    return pack(train("facing", FACING, lives(), apply_preset(params)).bundle)
