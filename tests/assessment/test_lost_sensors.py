"""An edge whose sensors fail while the model of lives advises. The edges are simulated."""

import pytest

from tests.assessment.edges import actions
from tests.lives.edges import LOADED, edge, edges, serving, trained_on
from tests.model.playing import answers, changed, codes


@pytest.fixture(scope="module")
def model():
    return serving(trained_on(LOADED, edges(14, scatter=0.3, load=20)))


@pytest.mark.parametrize("indicators", [{}, {"hum": 1.0}, {"load": 0.0, "hum": 1.0}], ids=["all", "the load", "at 0"])
@pytest.mark.parametrize("sound_passes", [0, 5])
def test_without_the_load_that_it_reads_it_never_says_continue(model, indicators, sound_passes):
    passes = edge("T", 30, load=20).observations
    lost = [changed(each, indicators=indicators) for each in passes[sound_passes:]]
    given = answers(model, [*passes[:sound_passes], *lost])[sound_passes:]
    assert all("signal_lost" in codes(each) for each in given)
    assert set(actions(given)) <= {"inspect", "change_now"}


def test_a_sensor_that_it_does_not_read_is_not_missed(model):
    passes = [
        changed(each, indicators={"load": each.pass_.indicators["load"]})
        for each in edge("T", 30, load=20).observations
    ]
    given = answers(model, passes)
    assert {each["basis"] for each in given} == {"lives"}
    assert not any("signal_lost" in codes(each) for each in given)
