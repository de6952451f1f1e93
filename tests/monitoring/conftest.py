import pytest

from tests.monitoring.plant import FACING, lives
from toolwear.models.bundle import pack
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.scoring.nested import train


@pytest.fixture(scope="session")
def facing_bundle():
    params = params_for(None, "facing") | {"candidates": [], "served": ["age_only", "linear"], "explained": None}
    return pack(train("facing", FACING, lives(), apply_preset(params)).bundle)
