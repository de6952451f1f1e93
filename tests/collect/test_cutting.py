import msgspec
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.collect.shop import LATHE, at, cuts_of, found_in, shift
from toolwear.collect.controls.items import Items
from toolwear.collect.cutting.passes import cut
from toolwear.collect.cutting.state import MachineState
from toolwear.collect.loads import Spread, spread_of
from toolwear.collect.values import ASSET, LOST, Asset, FoundPass, Missed, ToolChange, Value

ROLES = ("tool", "execution", "mode", "program", "sister", "asset", "life", "timer")
ITEMS = Items({role: role for role in ROLES}, {"load": "load"})
UNNAMED = Items({"tool": "tool", "execution": "execution"}, {})
"""A control that doesn't show which sister is cutting."""


def seen(*moments, items=ITEMS):
    """Each finding as a tuple: a pass as its tool and seconds. That a tool came used is left out."""
    findings = found_in([value for moment in moments for value in moment], items)
    detail = {
        FoundPass: lambda each: each.cut_s,
        ToolChange: lambda each: each.reason,
        Missed: lambda each: ("gap", each.missed_s),
    }
    return [(each.name, detail[type(each)](each)) for each in findings if not came_used(each)]


def came_used(finding):
    return isinstance(finding, Missed) and finding.before_first_pass


def visit(second, tool="3", **shown):
    return at(second, tool=tool, execution="ACTIVE", **shown) + at(second + 10, tool="0")


def asset(asset_id, **fields):
    return [Value(None, ASSET, Asset(asset_id, **{"tool": "3"} | fields))]


def test_a_load_is_weighted_by_time_and_only_while_the_program_runs():
    values = at(0, tool="3", execution="ACTIVE", load="10") + at(8, load="50") + at(9, load="100")
    values += at(10, execution="FEED_HOLD", load="900") + at(99, tool="0")
    (found,) = found_in(values, ITEMS)
    assert found.cut_s == 10
    assert found.indicators == {"load_mean": 23, "load_median": 10, "load_rms": 36.4692, "load_max": 100}


def test_a_load_that_is_unavailable_counts_as_nothing_and_not_as_zero():
    values = at(0, tool="3", execution="ACTIVE", load="10") + at(5, load="UNAVAILABLE") + at(10, tool="4")
    first, second = found_in(values + at(15, load="nan") + at(20, tool="0"), ITEMS)
    assert (first.cut_s, first.indicators["load_mean"]) == (10, 10)
    assert set(second.indicators.values()) == {None}


@given(st.lists(st.tuples(st.floats(-1e6, 1e6), st.integers(1, 20)), min_size=1, max_size=30))
@settings(max_examples=40, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
def test_the_statistics_equal_those_of_the_values_repeated_for_as_long_as_they_held(held):
    values, durations = map(np.array, zip(*held, strict=True))
    repeated, one_by_one = np.repeat(values, durations), Spread()
    for value, duration in held:
        one_by_one.hold(value, duration)
    median = np.quantile(repeated, 0.5, method="inverted_cdf")
    expected = (repeated.mean(), median, np.sqrt(np.mean(repeated**2)), repeated.max())
    for spread in (one_by_one, spread_of(values, durations)):
        assert spread.statistics() == pytest.approx(expected, rel=5e-4, abs=1e-6)


def test_tool_zero_a_turret_going_by_and_work_by_hand_make_no_pass():
    assert seen(
        at(0, tool="0", execution="ACTIVE", mode="AUTOMATIC"),
        at(30, tool="7"),
        at(31.5, tool="T03"),
        at(41.5, mode="MANUAL_DATA_INPUT", tool="5"),
        at(90, tool="65535", mode="AUTOMATIC"),
        at(120, execution="READY"),
    ) == [("T3", 10)]


def test_a_hold_and_a_flicker_of_the_number_split_no_pass():
    states = ["ACTIVE", "INTERRUPTED", "ACTIVE", "FEED_HOLD", "WAIT", "ACTIVE"]
    moments = [at(10 * step, tool="3", execution=state) for step, state in enumerate(states)]
    assert seen(*moments, at(60, tool=""), at(61, tool="3"), at(71, tool="0")) == [("T3", 40)]


def test_the_last_tools_pass_is_due_when_the_program_ends():
    values = at(0, tool="3", execution="ACTIVE") + at(20, execution="READY")
    assert [each.cut_s for each in cut(MachineState(), values, ITEMS)] == [20]


def test_a_tool_that_is_still_in_when_the_next_part_begins_makes_no_further_pass_and_loses_no_time():
    part = [at(0, execution="ACTIVE"), at(5, tool="1"), at(15, tool="3"), at(35, execution="READY")]
    later = [[each._replace(time_us=each.time_us + 10**8) for each in moment] for moment in part]
    assert seen(*part, *later) == [("T1", 10), ("T3", 20), ("T1", 10), ("T3", 25)]


def test_a_program_with_one_tool_makes_a_pass_a_part():
    parts = [at(100 * n, tool="3", execution="ACTIVE") + at(100 * n + 30, execution="READY") for n in range(3)]
    short = at(400, program="B", execution="ACTIVE") + at(405, execution="READY")
    assert seen(at(0, program="A"), *parts, short) == [("T3", 30)] * 3 + [("T3", 5)]


def test_with_only_a_cutting_signal_a_long_pause_ends_a_pass_and_a_short_one_does_not():
    moments = [at(second, tool="3", cutting=str(1 - step % 2)) for step, second in enumerate([0, 5, 8, 13, 200, 201])]
    assert seen(*moments, items=Items({"tool": "tool", "cutting": "cutting"}, {})) == [("T3", 10), ("T3", 1)]


def test_a_clock_that_leaps_adds_no_age_and_one_that_is_set_back_takes_none():
    begun = at(0, tool="3", execution="ACTIVE", load="5") + at(10, load="6")
    assert seen(visit(-50), begun, at(3610, load="7"), at(3615, tool="0"))[1:] == [("T3", ("gap", 3600)), ("T3", 15)]
    assert seen(begun, at(-3590, load="7"), at(-3585, tool="0")) == [("T3", 15)]


def test_a_long_steady_cut_with_no_load_counts_whole():
    assert seen(at(0, tool="3", execution="ACTIVE"), at(7200, tool="0"), items=UNNAMED) == [("T3", 7200)]


def test_a_machine_that_goes_unavailable_in_a_cut_has_a_gap_and_no_doubled_pass():
    lost = at(30, tool="UNAVAILABLE", execution="UNAVAILABLE")
    back = at(90, tool="3", execution="ACTIVE") + at(94, tool="0")
    gaps = [("T1", ("gap", 60)), ("T3", ("gap", 60))]
    begun = at(20, tool="3")
    assert seen(visit(0, "1"), begun, lost, back, visit(100)) == [("T1", 10), gaps[0], ("T3", 14), gaps[1], ("T3", 10)]


@pytest.mark.parametrize(("missed_s", "touched"), [(5, ["T3"]), (15, ["T1", "T3"]), (45, ["T1", "T3", "T5"])])
def test_a_dropout_is_a_gap_on_the_tool_in_the_spindle_and_on_those_whose_pass_fits_into_it(missed_s, touched):
    part = visit(0, "1") + visit(20, "3") + at(40, tool="5") + at(80, tool="3")
    lost = at(85, tool="UNAVAILABLE", execution="UNAVAILABLE") + at(85 + missed_s, tool="3", execution="ACTIVE")
    assert seen(part, lost, at(90 + missed_s, tool="0"))[3:] == [
        *((name, ("gap", missed_s)) for name in touched),
        ("T3", 10),
    ]


def test_a_dropout_across_the_end_of_a_one_tool_part_does_not_join_two_passes():
    parts = at(0, tool="3", execution="ACTIVE") + at(60, execution="READY") + at(70, execution="ACTIVE")
    lost = at(120, execution="UNAVAILABLE") + at(150, execution="ACTIVE") + at(200, execution="READY")
    assert seen(parts, lost) == [("T3", 60), ("T3", 50), ("T3", ("gap", 30)), ("T3", 50)]


def test_a_night_in_which_the_timer_moved_a_little_is_a_gap_of_that_length():
    evening = [at(second, tool="3", execution="ACTIVE", timer=str(second)) for second in range(10)]
    night = at(10, execution="READY") + at(11, tool="UNAVAILABLE", execution="UNAVAILABLE", timer="UNAVAILABLE")
    assert seen(*evening, night, at(50_000, tool="3", execution="READY", timer="108"))[1] == ("T3", ("gap", 100))


@pytest.mark.parametrize(
    ("before", "after", "lost", "is_gap"),
    [
        ({}, {}, False, False),
        ({}, {"tool": "4"}, False, True),
        ({}, {"execution": "ACTIVE"}, False, True),
        ({}, {}, True, True),
        ({"timer": "70"}, {"timer": "70", "tool": "4"}, True, False),
        ({"timer": "70"}, {"timer": "300"}, False, True),
    ],
)
def test_a_night_is_a_gap_only_if_the_machine_may_have_cut(before, after, lost, is_gap):
    evening = visit(0) + at(11, execution="READY", **before)
    night = [Value(None, LOST)] if lost else at(11, tool="UNAVAILABLE", execution="UNAVAILABLE", timer="UNAVAILABLE")
    morning = at(50_011, **{"tool": "0", "execution": "READY"} | after)
    assert seen(evening, night, morning)[1:] == [("T3", ("gap", 50_000))] * is_gap


@pytest.mark.parametrize(("missed_s", "touched"), [(60, ["T3"]), (5000, ["T1", "T3"])])
def test_a_short_gap_touches_only_the_tools_of_the_running_program(missed_s, touched):
    before = visit(0, "1", program="A") + visit(20, "3", program="B")
    after = at(30 + missed_s, tool="0", execution="ACTIVE", program="B")
    assert [name for name, _ in seen(before, [Value(None, LOST)], after)[2:]] == touched


def test_a_tool_number_that_is_unavailable_while_tools_are_swapped_is_no_gap():
    moments = at(0, tool="3", execution="ACTIVE"), at(10, tool="UNAVAILABLE"), at(17, tool="4"), at(27, tool="0")
    assert seen(*moments) == [("T3", 10), ("T4", 10)]


@pytest.mark.parametrize(
    ("counter", "changes_before"),
    [
        ([5, 6, 7, 0, 1], [3]),
        ([3, 2, 1, 40, 39], [3]),
        ([3, 1, 0, 0, 0], []),  # It counts down, and is nearly spent.
        ([60, 61, 62, 58, 59], []),  # Somebody has corrected it.
        ([40, 30, 20, 25, 24], []),  # Somebody has granted it more.
    ],
)
def test_a_life_counter_that_resets_is_a_tool_change(counter, changes_before):
    found = seen(*(visit(20 * n, life=str(life)) for n, life in enumerate(counter)))
    assert [n for n, each in enumerate(found) if each == ("T3", "scheduled")] == changes_before


@pytest.mark.parametrize(
    ("counter", "gaps_at"), [([40, 41, 42, 43], [2]), ([1, 2, 3, 4], []), ([60, 90, 120], []), ([40, 39, 38], [])]
)
def test_a_counter_that_was_far_on_when_first_seen_is_a_gap(counter, gaps_at):
    values = [value for n, life in enumerate(counter) for value in visit(20 * n, life=str(life))]
    assert [n for n, each in enumerate(found_in(values, ITEMS)) if came_used(each)] == gaps_at


@pytest.mark.parametrize(
    ("fields", "is_used"),
    [
        ({"life": 30, "life_limit_passes": 100}, True),
        ({"life": 9, "life_limit_passes": 100}, False),
        ({"life": 40, "life_limit_s": 3600, "counts_up": False}, True),
        ({"life": 58, "life_limit_s": 3600, "counts_up": False}, False),
        ({"life": 8}, True),
        ({"life": 1}, False),
    ],
)
def test_an_asset_that_is_well_used_when_it_first_cuts_is_a_gap(fields, is_used):
    first = [*asset("a", place="1", **fields), *visit(0), *visit(20)]
    findings = found_in([*first, *asset("b", place="1", **fields), *visit(40)], UNNAMED)
    assert [type(each) for each in findings] == (
        [FoundPass, Missed, FoundPass, ToolChange, FoundPass, Missed]
        if is_used
        else [FoundPass, FoundPass, ToolChange, FoundPass]
    )


@pytest.mark.parametrize(
    ("fields", "used"),
    [
        ({"life": 30, "life_kind": "PART_COUNT", "life_when_new": 0}, {"passes": 30}),
        ({"life": 40, "life_kind": "MINUTES", "life_when_new": 60, "counts_up": False}, {"cut_s": 1200}),
    ],
)
def test_an_asset_whose_counter_has_a_unit_says_once_how_much_it_had_cut(fields, used):
    findings = found_in([*asset("a", life_limit_s=3600, **fields), *visit(0), *visit(20)], UNNAMED)
    assert [(each.used_before, each.control_life) for each in findings] == [
        (used, {"life_s": 3600}),
        ({}, {"life_s": 3600}),
    ]


def test_a_life_counter_that_follows_the_number_a_moment_late_changes_no_tool():
    moments = []
    for n in range(4):
        moments += [at(40 * n, tool="1", execution="ACTIVE"), at(40 * n + 1, life=str(90 + n))]
        moments += [at(40 * n + 20, tool="3"), at(40 * n + 21, life=str(1 + n))]
    assert seen(*moments, at(160, tool="0")) == [("T1", 20), ("T3", 20)] * 4


def test_an_asset_whose_life_resets_is_changed_at_once_and_a_broken_one_says_so():
    moments = asset("a", life=8), visit(0), asset("a", life=9, broken=True), asset("a", life=0), asset("a", life=0)
    assert seen(*moments, items=UNNAMED) == [("T3", 10), ("T3", "broken")]


def test_a_tool_that_is_renewed_in_the_spindle_leaves_its_pass_to_the_old_edge():
    held = at(0, tool="3", execution="ACTIVE") + at(10, execution="FEED_HOLD")
    assert seen(asset("a", life=8), held, asset("a", life=0), items=UNNAMED) == [("T3", 10), ("T3", "scheduled")]


def test_an_asset_that_is_removed_and_listed_again_is_no_change():
    moments = asset("a", life=8), visit(0), asset("a", removed=True), asset("a", life=9), visit(20)
    assert seen(*moments, items=UNNAMED) == [("T3", 10)] * 2


@pytest.mark.parametrize("old_one", [asset("a", removed=True), asset("a", place="1", expired=True)])
def test_a_new_asset_replaces_one_that_is_gone_or_spent(old_one):
    moments = asset("a", place="1"), visit(0), asset("b", place="2"), old_one, visit(20)
    assert seen(*moments, items=UNNAMED) == [("T3", 10), ("T3", "scheduled"), ("T3", 10)]


def test_a_new_asset_in_the_same_pot_is_a_change_and_in_another_a_sister():
    begun = asset("a", place="1", life=5) + visit(0)
    assert seen(begun, asset("b", place="1"), items=UNNAMED) == [("T3", 10), ("T3", "scheduled")]
    sister = asset("b", place="2", life=0), visit(20), asset("b", place="2", life=1), visit(40)
    assert seen(begun, *sister, items=UNNAMED) == [("T3", 10), ("T3", 10), ("T3-b", 10)]


def test_sisters_are_told_apart_by_their_suffix_or_their_asset():
    expected = [("T3", 10), ("T3-B", 10), ("T3", 10)]
    assert seen(*(visit(20 * n, sister=name) for n, name in enumerate("ABA"))) == expected
    assert seen(asset("A"), asset("B"), *(visit(20 * n, asset=name) for n, name in enumerate("ABA"))) == expected


def test_an_unlisted_asset_that_was_taken_for_replaced_and_comes_back_has_a_gap():
    found = seen(*(visit(20 * n, asset=name) for n, name in enumerate("ABAB")))
    assert found == [("T3", 10), ("T3", "scheduled"), ("T3", 10), ("T3-A", ("gap", None)), ("T3-A", 10), ("T3", 10)]


@given(st.lists(st.integers(0, 900), max_size=8))
@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
def test_values_give_the_same_passes_however_they_are_batched_and_stored(bounds):
    values, state, findings = shift(5, {"3": 3}), MachineState(), []
    for first, last in zip([0, *sorted(bounds)], [*sorted(bounds), None], strict=True):
        findings += cut(state, values[first:last], LATHE)
        state = msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=MachineState)
    assert findings == found_in(values)
    assert (len(findings), len(cuts_of(findings))) == (16, 15)


@pytest.mark.parametrize(
    ("moments", "unknown_at"),
    [
        ([visit(0), visit(20), visit(40, "4"), visit(60)], [0, 2]),
        ([visit(20 * n, sister=name) for n, name in enumerate("ABA")], [0, 1]),
        ([visit(20 * n, life=life) for n, life in enumerate("012")], []),
        ([visit(20 * n, life=life) for n, life in enumerate("321")], [1]),
        ([visit(20 * n, life=life) for n, life in enumerate("000")], [1]),
        ([asset("a", life=0, life_limit_passes=50), visit(0), visit(20)], []),
        ([asset("a", life=40, counts_up=False), visit(0), visit(20)], [0]),
        ([asset("a", place="1"), visit(0), asset("b", place="1"), visit(20)], [0]),
    ],
    ids=["no counter", "a sister", "from 0", "counting down", "not in use", "a limit", "no limit", "then changed"],
)
def test_a_tool_whose_earlier_use_the_control_does_not_show_says_so_once(moments, unknown_at):
    cuts = cuts_of(found_in([value for moment in moments for value in moment], ITEMS))
    assert [n for n, each in enumerate(cuts) if each.age_unknown] == unknown_at


def test_a_value_that_other_items_overtook_adds_no_age():
    begun = at(0, tool="3", execution="ACTIVE", load="5") + at(20, timer="1")
    assert seen(begun, at(5, load="6"), at(30, tool="0")) == [("T3", 30)]
