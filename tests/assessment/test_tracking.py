"""The tracker against known answers."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pandas as pd
import pytest

from toolwear.assessment.tracking import MICROSCOPE, Sensed, after_pass, after_reading, after_unrecorded
from toolwear.models.estimator import Calibration

FLAT, LINE = SimpleNamespace(wear_um=lambda duty: 0.0), SimpleNamespace(wear_um=lambda duty: 10.0 * duty)
CALIBRATION = Calibration({"only": 1.0}, shift_um=20.0, scale=0.2, persistence=0.5)


def tracked(curve, calibration, said_um, track=None):
    tracks = []
    for said in said_um:
        duty = track.sensed.duty + 1 if track else 1.0
        track = after_pass(curve, calibration, track, Sensed({"only": said}, math.nan, duty, 1.0, 0.0, 0.0), 1)
        tracks.append(track)
    return tracks


def test_on_a_flat_curve_it_is_the_running_maximum_of_exponential_smoothing():
    said_um = [100, 104, 99, 110, 108, 103, 120]
    tracks = tracked(FLAT, replace(CALIBRATION, gain=0.3), said_um)
    expected = pd.Series(said_um).ewm(alpha=0.3, adjust=False).mean().cummax()
    assert [each.wear_um for each in tracks] == pytest.approx(expected.tolist())


def test_smoothing_does_not_lag_an_edge_that_follows_the_curve():
    tracks = tracked(LINE, replace(CALIBRATION, gain=0.1), [10, 20, 30, 40])
    assert [each.wear_um for each in tracks] == pytest.approx([10, 20, 30, 40])
    assert after_unrecorded(LINE, CALIBRATION, tracks[-1], 6).wear_um == pytest.approx(100)


def test_a_readings_offset_fades_as_an_ornstein_uhlenbeck_process():
    read = after_reading(CALIBRATION, tracked(FLAT, CALIBRATION, [80])[-1], 100)
    (later,) = tracked(FLAT, CALIBRATION, [105], read)
    kept = math.exp(-math.log(125 / 100) / 0.5)
    assert later.wear_um == pytest.approx(125 * (120 / 100) ** kept - 20)
    assert later.unknown == pytest.approx(1 - kept**2 * (1 - MICROSCOPE**2))


def test_a_leap_counts_only_if_the_next_pass_bears_it_out():
    assert [each.wear_um for each in tracked(FLAT, CALIBRATION, [100, 400, 105])] == [100, 100, pytest.approx(105)]
    assert [each.wear_um for each in tracked(FLAT, CALIBRATION, [100, 400, 410])] == [100, 100, pytest.approx(410)]


def test_a_reading_during_a_spell_of_high_passes_is_not_taken_off_those_that_follow():
    read = after_reading(CALIBRATION, tracked(FLAT, CALIBRATION, [100, 400, 400])[-1], 100)
    tracks = tracked(FLAT, CALIBRATION, [100, 125, 150], read)
    assert [each.wear_um for each in tracks] == pytest.approx([100, 125, 150])
