"""A plant's mistakes on real tools, each under a model that never saw the tool."""

from dataclasses import replace

import numpy as np
import pytest

from tests.assessment.edges import actions
from tests.model.playing import DEFAULTS, answers, changed, codes
from toolwear.assessment.graph import local_graph, observe
from toolwear.datasets.dataset import read_dataset
from toolwear.events import Judgement, Measurement, in_order
from toolwear.formats.signal_files import read_signals
from toolwear.models.bundle import pack
from toolwear.models.model import open_model
from toolwear_training.pipeline.loading import lives_from
from toolwear_training.scoring.nested import train


def trained_on(dataset, tools):
    lives = lives_from(dataset.process, [row for row in dataset.rows if row.pass_.tool in tools], DEFAULTS["features"])
    return open_model(pack(train("real", dataset.process, lives, DEFAULTS | {"forecaster": None}).bundle))


class Mill:
    """nasa-mill's case11, whose wear passes the limit of 500 µm after pass 19 and ends at 760."""

    def __init__(self, folder):
        dataset = read_dataset(folder)
        self.model = trained_on(dataset, {"case02", "case03", "case09", "case10", "case12"})
        self.rows = [row for row in dataset.rows if row.pass_.tool == "case11"]
        self.signals = [read_signals(row.file.read_bytes(), row.file.name, dataset.process) for row in self.rows]
        self.clean = self.observed(self.signals)

    def observed(self, signals):
        graph = local_graph(self.model)
        return [observe(graph, self.model, row.pass_, each) for row, each in zip(self.rows, signals, strict=False)]

    def answers(self, *events):
        return answers(self.model, in_order(events))


@pytest.fixture(scope="module")
def mill(public_data):
    return Mill(public_data / "nasa-mill")


@pytest.mark.parametrize(
    "wrong",
    [
        lambda ages_s: ages_s / 60,
        np.zeros_like,
        lambda ages_s: 0 * ages_s + 300,
        lambda ages_s: np.diff(ages_s, prepend=0),
        lambda ages_s: 36.0 * np.arange(1, len(ages_s) + 1),
        lambda ages_s: ages_s / 4,
    ],
    ids=["minutes", "zero", "constant", "each cut's own", "only what was recorded", "a quarter"],
)
def test_a_wrong_age_is_named_to_the_end(mill, wrong):
    ages_s = wrong(np.array([each.pass_.tool_age_s for each in mill.clean])).tolist()
    given = mill.answers(*(changed(each, tool_age_s=age_s) for each, age_s in zip(mill.clean, ages_s, strict=True)))
    assert all("age_doubted" in codes(each) and each["action"] in ("inspect", "change_now") for each in given[3:])


def test_with_each_cuts_own_length_for_its_age_the_change_still_comes_in_time(mill):
    cuts_s = np.diff([each.pass_.tool_age_s for each in mill.clean], prepend=0).tolist()
    given = mill.answers(*(changed(each, tool_age_s=cut_s) for each, cut_s in zip(mill.clean, cuts_s, strict=True)))
    assert actions(given).index("change_now") <= actions(mill.answers(*mill.clean)).index("change_now") + 1


def test_ages_that_are_too_low_but_could_be_right_give_no_continue_on_a_worn_edge(mill):
    slow = [changed(each, tool_age_s=72.0 * each.number) for each in mill.clean]
    given = mill.answers(*slow)
    assert set(actions(given)[19:]) <= {"inspect", "change_now"} and "signals_disagree" in codes(given[-1])
    assert "signals_disagree" not in codes(mill.answers(*slow, Judgement(23, "good"))[-1])
    assert not any("signals_disagree" in codes(each) for each in mill.answers(*mill.clean))


def test_an_age_that_was_too_low_once_leaves_no_doubt_on_an_edge_at_the_usual_pace(mill):
    given = mill.answers(*mill.clean[:9], changed(mill.clean[9], tool_age_s=0.0), *mill.clean[10:])
    assert [each["pass"] for each in given if "age_doubted" in codes(each)] == [10]


def test_one_age_ten_times_too_high_is_no_continue(mill):
    odd = changed(mill.clean[9], tool_age_s=10 * mill.clean[9].pass_.tool_age_s)
    assert set(actions(mill.answers(*mill.clean[:9], odd, *mill.clean[10:]))[9:]) <= {"inspect", "change_now"}


def test_a_reading_with_a_digit_dropped_calms_nothing(mill):
    *_, before, after = mill.answers(*mill.clean[:20], Measurement(20, 57))
    assert (after["action"], after["wear_um"]) == ("change_now", before["wear_um"])
    assert "reading_doubted" in codes(after)
    assert mill.answers(*mill.clean[:20], Measurement(20, 57, confirmed=True))[-1]["wear_um"]["estimate"] == 57
    assert "reading_doubted" not in codes(mill.answers(*mill.clean[:20], Measurement(20, 570))[-1])


@pytest.mark.parametrize("confirmed", [False, True])
def test_a_reading_posted_for_a_later_pass_calms_nothing(mill, confirmed):
    given = mill.answers(*mill.clean[:23], Measurement(22, 230, confirmed, posted_after=12))
    assert actions(given)[-3:] == ["change_now"] * 3 and "reading_doubted" in codes(given[-1])


@pytest.mark.parametrize(("samples", "repeats"), [(1000, 1), (1000, 9), (300, 30), (600, 15)])
def test_an_air_cut_that_goes_on_is_a_missing_tool(mill, samples, repeats):
    air = [np.tile(each[:, :samples], repeats) for each in [mill.signals[6]] * 5]
    given = mill.answers(*mill.observed([*mill.signals[:6], *air]))
    assert actions(given)[5:] == ["continue", "inspect"] + ["change_now"] * 4
    assert "tool_missing" in codes(given[-1])


@pytest.mark.parametrize("gain", [1.35, 0.65])
def test_another_gain_is_flagged_for_as_long_as_it_lasts(mill, gain):
    given = mill.answers(*mill.observed([*mill.signals[:6], *(gain * each for each in mill.signals[6:])]))
    assert set(actions(given)[6:]) <= {"inspect", "change_now"}


@pytest.mark.parametrize("last", [12, 16, 20])
def test_a_change_that_nobody_posted_is_asked_about(mill, last):
    given = mill.answers(*mill.observed([*mill.signals[:last], *mill.signals]))
    assert all("change_suspected" in codes(each) for each in given[last:])


@pytest.mark.parametrize("spoil", [lambda each: np.tile(each, 12), lambda each: each[:, 4500:4550]])
def test_a_record_of_a_very_unusual_length_is_a_bad_signal(mill, spoil):
    (given,) = mill.answers(*mill.observed([spoil(mill.signals[0])]))
    assert given["action"] == "inspect" and "longer or shorter" in str(given["reasons"])


def test_stuck_data_is_no_continue(mill):
    given = mill.answers(*mill.observed([*mill.signals[:6], *[mill.signals[5]] * 9]))
    assert all("signal_frozen" in codes(each) for each in given[6:])


def test_one_tripled_pass_ratchets_nothing_with_or_without_a_reading(public_data):
    dataset = read_dataset(public_data / "mondragon-turning")
    model = trained_on(dataset, {"T03", "T09", "T13", "T16"})
    (life,) = lives_from(dataset.process, [row for row in dataset.rows if row.pass_.tool == "T15"], [])
    clean = list(life.observations)
    odd = changed(clean[112], indicators={name: 3 * value for name, value in clean[112].pass_.indicators.items()})
    unsensed = changed(clean[112], indicators={})
    for readings in ([], [Measurement(113, 92, confirmed=True)]):
        given, expected = (
            answers(model, in_order([*clean[:112], each, *clean[113:], *readings]))[113:] for each in (odd, unsensed)
        )
        assert [each["wear_um"]["estimate"] for each in given] == [each["wear_um"]["estimate"] for each in expected]
        assert actions(given)[1:] == actions(expected)[1:] and given[-1]["action"] == "change_now"


def test_an_unproved_model_overrules_no_fixed_life_but_objects_when_it_is_sure(mill):
    def last(**rules):
        process = replace(mill.model.process, severe_above_um=250, life_passes=100, **rules)
        bundle = replace(mill.model.bundle, evidence=type(mill.model.bundle.evidence)())
        return answers(open_model(pack(bundle), process), mill.clean)[-1]

    assert (last()["basis"], last()["action"]) == ("fixed_life", "inspect")
    assert (last(shadow=True)["action"], last(shadow=True)["shadow"]["action"]) == ("continue", "change_now")
