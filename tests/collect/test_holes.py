import re

import msgspec
import pytest

from tests.collect.shop import LATHE, START_US, Reader, at, cuts_of, found_in, log_of, shift
from toolwear.cli.main import main
from toolwear.collect.controls.items import Items
from toolwear.collect.cutting.passes import cut
from toolwear.collect.cutting.state import MachineState
from toolwear.collect.machines_file import machine_from
from toolwear.collect.values import LOST, SECOND_US, Missed, Value

TIMED = Items({**LATHE.roles, "timer": "auto_time"}, LATHE.loads)
CYCLE_S = 200
"""A part takes 83 s, and the machine is silent until the next."""
TIMERS = {
    "seconds": lambda worked_s: 7000 + worked_s,
    "milliseconds": lambda worked_s: 1000 * worked_s,
    "hours": lambda worked_s: round(worked_s / 3600, 6),
    "half minutes": lambda worked_s: worked_s // 30,
}


def second_of(value):
    return (value.time_us - START_US) // SECOND_US


def day(timer=TIMERS["seconds"]):
    """Six parts. The program of each starts in its second 1."""
    part, values, shown = shift(1), [], None
    seconds = sorted({second_of(each) for each in part})
    for number in range(6):
        for second in seconds:
            moment = {each.item: each.value for each in part if second_of(each) == second}
            if (reading := timer(number * len(seconds) + second)) != shown:
                moment["auto_time"] = shown = reading
            values += at(number * CYCLE_S + second, **moment)
    return values


def without(values, first_s, last_s):
    return [each for each in values if not first_s <= second_of(each) <= last_s]


def gaps_of(findings):
    return sorted((each.name, each.missed_s) for each in findings if isinstance(each, Missed))


def on_every_tool(missed_s):
    return [("T1", missed_s), ("T3", missed_s), ("T5", missed_s)]


@pytest.mark.parametrize("timer", [*TIMERS.values(), lambda s: s // 84 * 84, lambda s: s % 84])
def test_a_whole_day_has_no_gap_however_its_timer_steps(timer):
    findings = found_in(day(timer), TIMED)
    assert (len(cuts_of(findings)), gaps_of(findings)) == (18, [])


@pytest.mark.parametrize("timer", TIMERS)
@pytest.mark.parametrize(("first_s", "last_s", "worked_s"), [(300, 799, 168), (210, 809, 252), (210, 799, 242)])
def test_a_hole_in_which_the_timer_moved_is_one_gap_on_every_tool(timer, first_s, last_s, worked_s):
    gaps = gaps_of(found_in(without(day(TIMERS[timer]), first_s, last_s), TIMED))
    assert gaps == on_every_tool(gaps[0][1])
    # It covers the work that was left out, and is longer only by the timer's steps.
    assert worked_s <= gaps[0][1] <= worked_s + 3 * (30 if timer == "half minutes" else 1)


@pytest.mark.parametrize("mode", ["AUTOMATIC", "MANUAL"])
def test_a_hole_that_hides_only_the_start_of_a_program_is_a_gap(mode):
    values = without(day(), 400, 9999) + at(283, mode=mode) + without(day(), 0, 401)
    findings = found_in(values, TIMED)
    assert (len(cuts_of(findings)), gaps_of(findings)) == (15, on_every_tool(119))


def test_a_short_stall_is_no_gap():
    assert not gaps_of(found_in(without(day(), 450, 457), TIMED))


@pytest.mark.parametrize("shown", [{"execution": "FEED_HOLD"}, {"mode": "MANUAL"}])
def test_a_timer_that_runs_in_a_hold_or_in_work_by_hand_is_no_gap(shown):
    ticks = [value for n in range(60) for value in at(400 + n, auto_time=7168 + n)]
    assert not gaps_of(found_in(without(day(), 400, 9999) + at(400, **shown) + ticks, TIMED))


def test_a_timer_that_shows_0_while_the_control_starts_is_no_gap():
    values = sorted(day() + at(340, auto_time=0), key=second_of)
    assert not gaps_of(found_in(values, TIMED))


def test_a_gap_that_the_source_reports_is_not_reported_again_when_the_timer_returns():
    back = [Value(None, LOST), *at(700, Tool_number="0", execution="READY")]
    values = without(day(), 300, 9999) + back + without(day(), 0, 799)
    assert gaps_of(found_in(values, TIMED)) == on_every_tool(417)


def test_a_hole_is_found_however_the_values_are_batched_and_stored():
    values, state, findings = without(day(), 400, 401), MachineState(), []
    for first in range(0, len(values), 7):
        findings += cut(state, values[first : first + 7], TIMED)
        state = msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=MachineState)
    assert gaps_of(findings) == on_every_tool(119)


def table_of(values):
    rows, held = {}, {"Tool_number": 0, "execution": "READY", "auto_time": 0}
    for each in values:
        held |= {each.item: each.value} if each.item in held else {}
        rows[each.time_us // SECOND_US] = ",".join(map(str, held.values()))
    return f"time,{','.join(held)}\n" + "".join(f"{second},{row}\n" for second, row in rows.items())


@pytest.mark.parametrize("text_of", [log_of, table_of])
@pytest.mark.parametrize(("parts", "gaps"), [((0, 1, 2), []), ((0, 1, 3), ["T1", "T3", "T5"])])
def test_a_file_that_never_comes_is_a_gap(text_of, parts, gaps, tmp_path):
    with Reader(machine_from("lathe", {"folder": ".", "settle_s": "0.01"}, tmp_path)) as folder:
        for part in parts:
            values = [each for each in day() if second_of(each) // CYCLE_S == part]
            (tmp_path / f"{part}.txt").write_text(text_of(values))
            folder.catch_up()
            folder.disconnect()
    assert len(cuts_of(folder.findings)) == 9
    assert [name for name, _ in gaps_of(folder.findings)] == gaps


def test_split_says_where_a_log_has_a_hole(tmp_path, capsys):
    (path := tmp_path / "day.log").write_text(log_of(without(day(), 300, 799)))
    assert main(["split", str(path)]) == 0
    assert "a gap before 2026-03-02T06:13:20" in capsys.readouterr().err


def test_the_okuma_log_has_a_gap_where_its_cutting_time_leaps_by_652_s(public_machines, capsys):
    assert main(["split", str(public_machines / "okuma" / "okuma.txt")]) == 0
    assert re.findall(r"has a gap before (.{19})", capsys.readouterr().err) == ["2022-08-08T14:21:07"]


def test_the_mazak_day_has_a_gap_only_when_a_twelfth_is_left_out(public_machines, tmp_path, capsys):
    lines = next((public_machines / "mazak").glob("*.txt")).read_text().splitlines(keepends=True)
    for kept, gaps in [(lines, 0), (lines[: len(lines) * 5 // 12] + lines[len(lines) // 2 :], 1)]:
        (path := tmp_path / "day.log").write_text("".join(kept))
        assert main(["split", str(path)]) == 0
        assert capsys.readouterr().err.count("has a gap") == gaps
