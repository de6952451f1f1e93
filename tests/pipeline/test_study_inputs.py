"""Studies of what a plant's workspace may hold."""

from dataclasses import replace

import numpy as np
import pytest

from toolwear.datasets.dataset import Row
from toolwear.errors import InputError
from toolwear.passes import Pass
from toolwear.process_file import process_from
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.served_signals import write_signals
from toolwear_training.studies import STUDIES, budgeted, tabulate
from toolwear_training.studies.study import Subject

HUMMING = process_from({"severe_above_um": 300, "sample_rate_hz": 1000, "channels": ["force"]}, "the test")


@pytest.mark.parametrize("name", STUDIES)
def test_a_process_with_no_passes_is_refused_plainly(name):
    study, subject = STUDIES[name], Subject(HUMMING, [], params_for(None, "humming"))
    with pytest.raises(InputError, match=r"needs 3 tools|the process has none"):
        tabulate(study, subject, budgeted(study, subject, 1)[0], None)


def test_served_signals_of_an_earlier_rate_are_read(tmp_path):
    signals = np.random.default_rng(0).normal(100, 5, (1, 2000))
    write_signals(file := tmp_path / "pass.parquet", signals, replace(HUMMING, sample_rate_hz=500))
    rows = [Row(Pass("T1#1", number), file, None, recorded=True) for number in (1, 2)]
    assert STUDIES["accumulate"].cost_s(Subject(HUMMING, rows, params_for(None, "humming"))) > 0
