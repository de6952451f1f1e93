import dataclasses

import numpy as np
import pytest

from tests.monitoring.plant import FACING, LIFE, cuts, fitted, lives, observed, played, with_indicators
from toolwear.drift import check as checking
from toolwear.drift.real_error import Checked, real_error
from toolwear.drift.report import html_report
from toolwear.drift.verdict import combined
from toolwear.drift.window import Window
from toolwear_training.life import Life


def check(reference, process, passes, machine=None, past_limit=()):
    worn = {(each.pass_.tool, each.number) for each in past_limit}
    return checking.check(reference, process, Window(passes, machine, worn))


def training_of(passes_of):
    return [dataclasses.replace(life, observations=passes_of(seed)) for seed, life in enumerate(lives())]


@pytest.fixture(scope="module")
def reference():
    return fitted(lives())


def named(verdict):
    return {(each.channel, getattr(each, "direction", None) or each.fault) for each in verdict.features}


def test_wear_and_known_settings_are_no_drift(reference):
    passes = played(*range(100, 120))
    assert {check(reference, FACING, passes[:end]).status for end in range(20, len(passes))} == {"stable"}


@pytest.mark.parametrize(("gain", "direction"), [(1.3, "up"), (0.7, "down")])
@pytest.mark.parametrize("channel", ["force", "vibration"])
def test_a_gain_error_is_named_and_sized(reference, channel, gain, direction):
    gains = [gain if name == channel else 1 for name in FACING.channels]
    verdict = check(reference, FACING, played(100) + played(101, 102, gains=gains)[:20])
    assert verdict.status == "drifting"
    assert named(verdict) == {(channel, direction)}
    assert verdict.features[0].observed / verdict.features[0].expected == pytest.approx(gain, rel=0.08)


@pytest.mark.parametrize("value", [0.0, 55.5])
def test_an_indicator_that_stands_still_is_dead_and_no_shift(reference, value):
    verdict = check(reference, FACING, with_indicators(played(100, 101), power=value))
    assert named(verdict) == {("power", "dead")}


def test_a_coarse_indicator_that_stands_still_at_another_level_has_moved():
    def rounded(seed):
        return [with_indicators([each], power=10.0 + each.number // 6)[0] for each in played(seed)]

    verdict = check(fitted(training_of(rounded)), FACING, with_indicators(played(100, 101), power=30.0))
    assert named(verdict) == {("power", "up")}


def test_swapped_channels_are_both_named(reference):
    swapped = [observed(pass_, signals[::-1]) for seed in (100, 101) for pass_, signals, _ in cuts(seed)]
    assert {each.channel for each in check(reference, FACING, swapped).features} == {"force", "vibration"}


@pytest.mark.parametrize("gain", [0, 0.01], ids=["a flat line", "the amplifier's noise"])
def test_a_dead_sensor_is_a_bad_signal_and_no_shift(reference, gain):
    assert named(check(reference, FACING, played(100, 101, gains=(1, gain)))) == {("vibration", "dead")}
    verdict = check(reference, FACING, played(100) + played(101, gains=(1, gain)))
    assert verdict.status == "drifting"
    assert [(each.kind, each.channel, each.fault, each.share) for each in verdict.features] == [
        ("bad_signal", "vibration", "dead", 0.6)
    ]


def test_a_sensor_that_was_dead_for_two_training_tools_is_still_missed():
    reference = fitted(training_of(lambda seed: played(seed, gains=(1, seed > 1))))
    assert named(check(reference, FACING, played(100, 101, gains=(1, 0)))) == {("vibration", "dead")}


def clipped(*seeds, gain=1, **options):
    """The vibration's range ends where heavy cuts reach it."""
    edges = [cuts(seed, gains=(1, gain), **options) for seed in seeds]
    return [observed(pass_, signals.clip(max=[[np.inf], [2.2]])) for edge in edges for pass_, signals, _ in edge]


def test_clipping_counts_only_where_training_had_none():
    reference = fitted(training_of(lambda seed: clipped(seed, feed=0.1 if seed < 3 else 0.2)))
    assert reference.usual_faults["vibration"]["clipped"].worst_share > 0.75
    assert check(reference, FACING, clipped(100, 101, feed=0.2)).features == ()
    verdict = check(reference, FACING, clipped(100, 101, feed=0.1, gain=2))
    assert named(verdict) == {("vibration", "clipped")}
    assert "vibration" in verdict.not_compared[0]


def long_lived(seed, **options):
    return played(seed, passes=5 * LIFE, feed=0.1, **{"pace": 0.2} | options)


def test_an_edge_that_cuts_on_past_its_limit_is_wear_and_a_gain_that_says_so_is_not():
    reference, worn_out = fitted(training_of(long_lived)), long_lived(100, pace=0.6)
    assert check(reference, FACING, worn_out).status == "drifting"
    verdict = check(reference, FACING, worn_out, past_limit=worn_out[19:])
    assert (verdict.status, "past its limit" in verdict.not_counted[0]) == ("stable", True)

    young = long_lived(100, gains=(3, 1))[:30]
    assert named(check(reference, FACING, young, past_limit=young)) == {("force", "up")}
    from_the_start = long_lived(100, gains=(2, 2))
    assert check(reference, FACING, from_the_start, past_limit=from_the_start[50:]).status == "drifting"


def changed_at_the_limit(*seeds, later=0, **options):
    """The edges' passes, up to `later` after the first that is past the limit; and those that are past it."""
    passes, past_limit = [], []
    for seed in seeds:
        made = [(observed(pass_, signals), wear_um) for pass_, signals, wear_um in cuts(seed, passes=40, **options)]
        within = sum(wear_um <= FACING.limit_um for _, wear_um in made)
        passes += [each for each, _ in made[: within + 1 + later]]
        past_limit += [each for each, _ in made[within : within + 1 + later]]
    return passes, past_limit


@pytest.mark.parametrize("later", [0, 6], ids=["changed at the limit", "cutting on"])
def test_edges_that_reach_the_limit_in_half_the_usual_age_are_drift(reference, later):
    sound, sound_past = changed_at_the_limit(100, 101, later=later)
    hard, hard_past = changed_at_the_limit(102, 103, later=later, pace=2)
    verdict = check(reference, FACING, sound + hard, past_limit=sound_past + hard_past)
    life, *moved = verdict.features
    assert (verdict.status, life.channel, life.direction) == ("drifting", "life", "down")
    assert life.observed / life.expected == pytest.approx(0.5, abs=0.07)
    assert ({"force", "power"} <= {each.channel for each in moved}) == bool(later)
    assert "reached the limit after 6 passes" in html_report(verdict, process="facing", model="facing:1")

    again, again_past = changed_at_the_limit(104, later=later)
    mended = check(reference, FACING, hard + again, past_limit=hard_past + again_past)
    assert "life" not in {each.channel for each in mended.features}


def test_one_early_edge_is_no_drift(reference):
    sound, sound_past = changed_at_the_limit(100, 101)
    hard, hard_past = changed_at_the_limit(102, pace=4)
    assert check(reference, FACING, sound + hard, past_limit=sound_past + hard_past).status == "stable"


def test_lives_that_are_short_at_their_settings_in_training_too_are_no_drift():
    def life(seed, material):
        made = list(cuts(seed, passes=30 if material == "brass" else LIFE, material=material))
        passes = tuple(observed(pass_, signals) for pass_, signals, _ in made)
        return Life(f"T{seed}", passes, {pass_.number: wear_um for pass_, _, wear_um in made}, (None,) * len(made))

    reference = fitted([life(seed, "steel" if seed < 3 else "brass") for seed in range(9)])
    steel, past_limit = changed_at_the_limit(100, 101, 102)
    assert check(reference, FACING, steel, past_limit=past_limit).status == "stable"
    brass, past_limit = changed_at_the_limit(100, 101, 102, material="brass", pace=2.5)
    assert ("life", "down") in named(check(reference, FACING, brass, past_limit=past_limit))


def test_a_few_wild_passes_are_no_drift(reference):
    assert check(reference, FACING, played(100, 101) + played(102, passes=6, gains=(1e6, 0))).status == "stable"


def test_one_odd_edge_among_sound_ones_is_no_drift(reference):
    verdict = check(reference, FACING, played(100) + played(101, passes=15, gains=(2, 1)))
    assert verdict.scores["force"] > 1
    assert "The mean of force has moved, but only one edge shows it." in verdict.not_counted
    assert verdict.status == "stable"


def test_drift_ends_three_passes_after_the_repair(reference):
    faulty = played(100, 101, gains=(2, 1))
    assert check(reference, FACING, faulty).status == "drifting"
    assert check(reference, FACING, faulty + played(102, passes=3)).status == "stable"


@pytest.mark.parametrize(("setting", "value"), [("feed", 0.9), ("material", "inconel")])
def test_new_settings_are_reported_and_not_compared(reference, setting, value):
    verdict = check(reference, FACING, played(100, 101, gains=(3, 3), **{setting: value}))
    assert verdict.status == "too_few_passes"
    assert [(each.setting, each.value, each.passes) for each in verdict.new_settings] == [(setting, value, 20)]


def resonating(seed, feed, gain=1):
    """A short-lived edge. Its vibration follows the feed in a way that no line through other feeds foretells."""
    resonance = np.random.default_rng(round(1000 * feed)).lognormal(0, 0.25)
    return played(seed, passes=5, feed=feed, gains=(gain, resonance))


def test_settings_that_training_never_ran_are_no_drift_and_a_gain_there_still_is():
    feeds = np.linspace(0.1, 0.2, 9)
    verdicts = []
    for untried in feeds:
        edges = [resonating(seed, feed) for seed, feed in enumerate(feeds) if feed != untried]
        reference = fitted([Life(edge[0].pass_.tool, tuple(edge), {}, ()) for edge in edges])
        for gain in (1, 1.5):
            window = [each for seed in range(100, 104) for each in resonating(seed, untried, gain)]
            verdicts.append(named(check(reference, FACING, window)))
    assert verdicts == [set(), {("force", "up")}] * len(feeds)


def test_settings_that_training_ran_keep_their_narrow_threshold_though_their_logged_value_jitters():
    reference = fitted(training_of(lambda seed: played(seed, gains=(1, (1, 2, 1)[seed % 3]))))
    assert named(check(reference, FACING, played(100, 101, feed=0.101, gains=(1, 4)))) == {("vibration", "up")}
    assert check(reference, FACING, played(100, 101, feed=0.125, gains=(1, 4))).status == "stable"


def test_an_edge_far_older_than_any_in_training_is_not_compared(reference):
    verdict = check(reference, FACING, played(100, passes=60))
    assert (verdict.status, verdict.not_compared[0]) == (
        "too_few_passes",
        "Only 0 of the last 20 passes are at ages and settings that training saw.",
    )


@pytest.mark.parametrize("passes", [0, 1, 5, 19])
def test_a_handful_of_passes_gives_no_verdict(reference, passes):
    assert check(reference, FACING, played(100, 101, gains=(9, 9))[:passes]).status == "too_few_passes"


def test_an_indicator_that_stops_arriving_is_missing_and_no_drift(reference):
    verdict = check(reference, FACING, with_indicators(played(100, 101)))
    assert verdict.status == "stable"
    assert [each.channel for each in verdict.missing] == ["power"]


def test_columns_that_were_always_empty_constant_or_dead_raise_nothing():
    process = dataclasses.replace(FACING, indicators=("power", "coolant"))

    def passes(*seeds):
        return with_indicators(played(*seeds, gains=(1, 0)), coolant=1.0)

    verdict = check(fitted(training_of(passes), process), process, passes(100, 101))
    assert verdict.not_watched == ("vibration", "power", "coolant")
    assert (verdict.status, verdict.missing, list(verdict.scores)) == ("stable", (), ["force"])


@pytest.mark.parametrize(("tools", "passes"), [(0, 0), (1, 12), (2, 1), (3, 2)])
def test_too_little_training_gives_no_verdict_on_shifts_but_finds_a_dead_sensor(tools, passes):
    reference = fitted([dataclasses.replace(life, observations=life.observations[:passes]) for life in lives(tools)])
    assert check(reference, FACING, played(100, 101)).status == "too_few_passes"
    assert named(check(reference, FACING, played(100, 101, gains=(0, 1)))) == {("force", "dead")}


def test_what_training_has_seen_is_no_drift():
    shifted = {seed: played(seed, gains=(1.6, 1)) for seed in (100, 101)}
    training = lives() + [dataclasses.replace(lives(1)[0], observations=passes) for passes in shifted.values()]
    assert check(fitted(training), FACING, shifted[100] + shifted[101]).status == "stable"


def test_of_many_indicators_those_that_follow_wear_are_watched():
    random, noise = np.random.default_rng(0), [f"noise_{index}" for index in range(40)]

    def noisy(each):
        return with_indicators([each], **dict(zip(noise, random.normal(size=40), strict=True)), **each.pass_.indicators)

    training = [dataclasses.replace(x, observations=[noisy(each)[0] for each in x.observations]) for x in lives()]
    reference = fitted(training, dataclasses.replace(FACING, indicators=(*noise, "power")))
    watched = [column.channel for column in reference.columns if column.quantity == "value"]
    assert (watched[0], len(watched)) == ("power", 16)


def test_one_machine_is_not_drowned_by_the_others(reference):
    sound = [check(reference, FACING, played(100, 101), f"m{index}") for index in range(30)]
    verdict = combined([*sound, check(reference, FACING, played(102, 103, gains=(1.5, 1)), "odd")])
    assert (verdict.status, {each.machine for each in verdict.features}) == ("drifting", {"odd"})


def test_a_name_can_not_put_markup_into_the_report():
    name = "</script><b>power"

    def passes(*seeds):
        return [with_indicators([each], **{name: each.pass_.indicators["power"]})[0] for each in played(*seeds)]

    process = dataclasses.replace(FACING, indicators=(name,))
    verdict = check(fitted(training_of(passes), process), process, passes(100, 101), machine=name)
    page = html_report(verdict, process=name, model=name, machine=name)
    assert "b>power" in page
    assert "<b>power" not in page


HELD_OUT = [("T", number, 10.0 * number + (5 if number <= 20 else 40), 10.0 * number) for number in range(1, 31)]


def readings(edges, estimate_um, error_um):
    return [
        Checked((f"T{n}", 1), estimate_um + error_um, estimate_um, estimate_um - 20, estimate_um + 20) for n in edges
    ]


def test_real_error_counts_each_edge_once():
    error = real_error(readings([1] * 9, 50, 10) + readings([2], 50, -30), HELD_OUT)
    assert (error.edges, error.measurements, error.mae_um, error.coverage) == (2, 10, 20, 0.5)


def test_error_rises_against_held_out_tools_at_the_same_stage_of_wear():
    assert real_error(readings(range(3), 50, 45), HELD_OUT).rising
    assert not real_error(readings(range(3), 280, 45), HELD_OUT).rising


def test_two_edges_or_old_edges_do_not_make_error_rise():
    assert not real_error(readings(range(2), 50, 500), HELD_OUT).rising
    assert not real_error(readings(range(10), 50, 5) + readings(range(10, 20), 50, 500), HELD_OUT).rising
    assert real_error([], HELD_OUT) is None
