"""The conventions of each maker's control. The recordings in controls/ are made up."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from tests.collect.shop import at, cuts_of, found_in, log_of
from toolwear.cli.main import main
from toolwear.collect.controls.items import Choice, Item, ItemError, choose_items
from toolwear.collect.cutting.checks import counting_problem
from toolwear.collect.cutting.passes import cut
from toolwear.collect.cutting.state import MachineState
from toolwear.collect.machines_file import machine_from
from toolwear.collect.values import Missed, Unknown

FILES = Path(__file__).parent / "controls"
TWO_TOOLS = {"T3": (3, 60), "T8": (3, 30)}
RIGHT = {
    "stopped-at-program-end.log": ("fanuc-mill", {"T7": (5, 200)}),
    "interrupted-then-ready.log": ("standard", {"T6": (5, 180)}),
    "short-runs-after-a-long-one.log": ("standard", {"T6": (11, 460)}),
    "t-word-with-offset.log": ("fanuc-lathe", {"T1": (3, 99), "T3": (3, 99)}),
    "sinumerik-status-codes.csv": ("sinumerik", TWO_TOOLS),
    "focas-status-codes.csv": ("fanuc-mill", TWO_TOOLS),
    "haas-mdc-busy.csv": ("haas", TWO_TOOLS),
    "haas-mode-in-brackets.csv": ("haas", TWO_TOOLS),
    "two-paths.log": ("fanuc-lathe", {"T1": (3, 60), "T2": (3, 60), "T21": (3, 60), "T22": (3, 75)}),
    "path-prefix.log": ("sinumerik", {"T5": (3, 60), "T9": (3, 30)}),
    "unavailable-stamped-later.log": ("standard", {"T4": (4, 160)}),
}


@pytest.fixture
def split(capsys):
    def run(path, *options):
        assert main(["split", str(FILES / path), "--json", *options]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


def totals(passes):
    seconds = defaultdict(list)
    for each in passes:
        seconds[each["name"]].append(each["cut_s"])
    return {name: (len(each), sum(each)) for name, each in seconds.items()}


def items_of(values, **keys):
    offered = [Item(name) for name in dict.fromkeys(each.item for each in values)]
    return choose_items(offered, machine_from("m", {"folder": ".", **keys}, Path()).choice)


def counted(*moments, **keys):
    values = sorted((value for moment in moments for value in moment), key=lambda value: value.time_us)
    return [(each.name, each.cut_s) for each in cuts_of(found_in(values, items_of(values, **keys)))]


def doubt(*moments, **keys):
    values, state = [value for moment in moments for value in moment], MachineState()
    cut(state, values, items := items_of(values, **keys))
    return counting_problem(state, items)


@pytest.mark.parametrize("name", RIGHT)
def test_each_recording_is_counted_rightly_with_its_control_and_without(name, split):
    control, right = RIGHT[name]
    assert totals(split(name, "--control", control)) == right
    if not name.startswith("focas"):
        assert totals(split(name)) == right


def test_codes_of_an_unknown_control_are_asked_for_and_may_be_stated(split, capsys):
    assert main(["split", str(FILES / "focas-status-codes.csv")]) == 2
    said = capsys.readouterr()
    assert not said.out
    assert all(part in said.err for part in ("run_status is '3'", "mode is '1'", "--control", "`running`"))
    stated = ["--running", "3", "--held", "2", "--ended", "0", "--automatic", "1"]
    assert totals(split("focas-status-codes.csv", *stated)) == TWO_TOOLS


@pytest.mark.parametrize(
    ("name", "indicator", "right"),
    [
        ("negative-load.log", "Sload_max", [70, 75, 80]),
        ("decimal-comma-load.log", "Sload_max", [43.5] * 3),
        ("error-cell-in-load.csv", "spindle_load_mean", [31.5, 22.25] * 2),
    ],
)
def test_a_load_is_read_as_the_control_means_it(name, indicator, right, split):
    assert [each["indicators"][indicator] for each in split(name)] == right


def test_a_table_of_numbers_alone_may_have_a_spreadsheets_days_and_powers_of_ten(split, tmp_path):
    rows = (f"{46156.25 + n / 86_400:.9f},{3 + n // 20:.1E},{n % 5}\n" for n in range(40))
    (tmp_path / "day.csv").write_text("time,tool,load\n" + "".join(rows))
    assert totals(split(tmp_path / "day.csv")) == {"T3": (1, 20), "T4": (1, 20)}
    assert counted(at(0, tool="1.2E+01"), at(9, tool="0")) == [("T12", 9)]


def test_each_path_has_its_own_loads(split):
    loads = {each["name"]: each["loads"] for each in split("two-paths.log")}
    assert loads == {"T1": {"S1load": 30}, "T2": {"S1load": 30}, "T21": {"S2load": 20}, "T22": {"S2load": 20}}


def test_two_turrets_may_each_have_a_tool_1_and_their_items_may_be_listed():
    moments = at(0, upper="1", a="ACTIVE"), at(5, lower="1", b="ACTIVE"), at(20, a="READY"), at(35, b="READY")
    paths = [{"tool": "upper", "execution": "a"}, {"tool": "lower", "execution": "b"}]
    assert counted(*moments, paths=paths) == [("T1", 20), ("T1-path2", 30)]


def test_a_control_with_no_other_word_for_the_end_says_stopped_and_on_others_that_is_a_hold():
    runs = [at(50 * n + 1, execution="ACTIVE") + at(50 * n + 31, execution="STOPPED") for n in range(3)]
    assert counted(at(0, tool="7", execution="STOPPED"), *runs) == [("T7", 30)] * 3
    assert counted(at(0, tool="7", execution="READY"), *runs) == [("T7", 90)]
    assert "Check `control`" in doubt(at(0, tool="7", execution="READY"), *runs)
    assert counted(at(0, tool="7", execution="READY"), *runs, control="fanuc-lathe") == [("T7", 30)] * 3


@pytest.mark.parametrize("cycle_s", [6, 45])
@pytest.mark.parametrize("step", [1, 4])
def test_a_program_that_loops_with_one_tool_makes_a_pass_at_each_step_of_the_part_count(cycle_s, step):
    parts = [at(cycle_s * n, part_count=str(step * n)) for n in range(6)]
    assert counted(at(0, tool="4", execution="ACTIVE"), *parts) == [("T4", cycle_s)] * 5


@pytest.mark.parametrize("counts", [(97, 98, 99, 0, 1, 2), (99, 0, 1, 2, 3, 4), (1, 2, 3, 1, 2, 3), (0, 1, 0, 1, 0, 1)])
def test_a_part_count_that_wraps_loses_no_pass_of_a_loop(counts):
    parts = [at(30 * n, part_count=str(count)) for n, count in enumerate(counts)]
    assert counted(at(0, tool="4", execution="ACTIVE"), *parts) == [("T4", 30)] * 5


def test_a_part_count_that_is_set_back_after_a_part_adds_no_pass():
    parts = [at(time_s, part_count=str(count)) for time_s, count in {0: 8, 30: 9, 60: 10, 65: 0, 90: 1, 120: 2}.items()]
    assert counted(at(0, tool="4", execution="ACTIVE"), *parts) == [("T4", 30)] * 4


@pytest.mark.parametrize("count_at_s", [25, 37, 40, 41, 64])
@pytest.mark.parametrize("tools", ["77", "12"])
def test_a_part_count_that_comes_early_or_late_adds_no_pass(count_at_s, tools):
    moments = [at(0, part_count="0")]
    for n in range(4):
        moments += [at(60 * n, tool=tools[0], execution="ACTIVE"), at(60 * n + 10, tool=tools[1])]
        moments += [at(60 * n + 40, execution="READY"), at(60 * n + count_at_s, part_count=str(n + 1))]
    early_in_a_long_cut = count_at_s == 25  # It can't be told from a loop, so the count errs on the high side.
    found = len(counted(*moments))
    assert found >= 4 * len(set(tools)) if early_in_a_long_cut else found == 4 * len(set(tools))


def test_parts_that_the_count_skips_are_a_gap_and_a_zero_at_the_controls_start_is_none():
    def gaps(*counts):
        values = at(0, tool="4", execution="ACTIVE")
        values += [value for n, count in enumerate(counts) for value in at(30 * n, part_count=str(count))]
        return [each.missed_s for each in found_in(values, items_of(values)) if isinstance(each, Missed)]

    assert (gaps(5, 6, 7, 11), gaps(5, 6, 7, 0, 7, 8), gaps(5, 6, 7, 0, 1, 2)) == ([30], [], [])


def test_a_tool_that_is_both_the_last_and_the_first_makes_two_passes_a_part():
    moments = []
    for n in range(3):
        moments += [at(200 * n, tool="1", execution="ACTIVE"), at(200 * n + 15, tool="2"), at(200 * n + 35, tool="1")]
        moments += [at(200 * n + 95, execution="READY")]
    assert counted(*moments) == [("T1", 15), ("T2", 20), ("T1", 60)] * 3


@pytest.mark.parametrize(("cut_timer", "passes"), [([0, 1, 2, 3, 4], 2), ([0, 0, 0, 0, 0], 1)])
def test_the_cut_timer_tells_a_short_first_cut_from_the_way_to_the_changer(cut_timer, passes):
    ended = at(0, tool="1", execution="ACTIVE", cut_time="0"), at(8, execution="READY"), at(50, execution="ACTIVE")
    ticks = [at(50 + n, cut_time=str(value)) for n, value in enumerate(cut_timer)]
    assert len(counted(*ended, *ticks, at(56, tool="0"))) == passes


@pytest.mark.parametrize("changes", [("M6", "M06"), ("T1 M6", "N20 T2M6 (DRILL)"), ("M6", "G0 X0")])
def test_on_a_fanuc_mill_the_tool_that_waits_in_the_changer_is_not_the_one_that_cuts(changes):
    first = at(0, execution="ACTIVE", tool_id="1"), at(1, block=changes[0]), at(2, tool_id="2", block="G1 X1 (NO M6)")
    second = at(31, block=changes[1]), at(31, tool_id="1"), at(51, execution="READY")
    assert counted(*first, *second, control="fanuc-mill") == [("T1", 31), ("T2", 20)]


def test_a_tool_word_may_be_stated_to_name_the_next_tool():
    moments = at(0, execution="ACTIVE", tool="1"), at(1, tool="2"), at(31, tool="1"), at(51, execution="READY")
    assert counted(*moments, tool_word="next") == [("T1", 30), ("T2", 20)]


@pytest.mark.parametrize(
    ("numbers", "is_doubted"),
    [
        ("101 100", True),
        ("101 202", True),
        ("303 313", True),
        ("101 102 103", False),
        ("2201 2202 2200", False),
        ("1 11 10", False),
    ],
)
def test_tool_numbers_that_hold_an_offset_are_doubted_unless_the_user_has_stated_them(numbers, is_doubted):
    moments = [at(10 * n, tool=number, execution="ACTIVE") for n, number in enumerate(numbers.split())]
    assert ("fanuc-lathe" in (doubt(*moments) or "")) == is_doubted
    assert not doubt(*moments, tool_word="number")


def test_time_under_an_unknown_value_is_a_gap_and_neither_running_nor_rest():
    begun = at(0, tool="3", execution="ACTIVE") + at(10, execution="READY") + at(20, execution="LÄUFT")
    values = begun + at(50, execution="READY")
    _, unknown, gap = found_in(values, items_of(values))
    assert (unknown, gap.name, gap.missed_s) == (Unknown("execution", "execution", "LÄUFT"), "T3", 30)
    assert "execution is 'LÄUFT'" in doubt(values) == doubt(begun)
    assert (counted(values, running="läuft"), doubt(values, running="läuft")) == ([("T3", 10), ("T3", 30)], None)


@pytest.mark.parametrize(
    ("moments", "said"),
    [
        ([at(0, tool="0", execution="ACTIVE"), at(200, execution="READY")], "shows no tool"),
        ([at(30 * n, tool="3", execution="READY", parts=str(n)) for n in range(4)], "parts are counted"),
        ([at(600 * n, tool="3", execution="ACTIVE", load=str(n)) for n in range(5)], "If the program loops"),
    ],
)
def test_a_machine_that_works_while_no_pass_is_found_is_doubted_until_one_is(moments, said):
    assert said in doubt(*moments)
    assert not doubt(*moments[:1])
    assert not doubt(*moments, at(2500, tool="5", execution="ACTIVE"), at(2520, execution="READY"))


def test_the_operation_is_the_program_in_which_the_tool_spent_most_of_its_time():
    values = at(0, tool="3", execution="ACTIVE", program="O1040") + at(30, program="O9001") + at(33, tool="0")
    assert [each.program for each in found_in(values, items_of(values))] == ["O1040"]


@pytest.mark.parametrize("item", ["execution", "Sload"])
@pytest.mark.parametrize("second", [0, 30])
def test_one_time_stamp_that_lies_hours_back_loses_no_pass(item, second, split, tmp_path):
    values = []
    for n in range(3):
        for moment in range(31):
            shown = (
                {"execution": "READY"} if moment == 30 else {"tool": "4", "execution": "ACTIVE"} if not moment else {}
            )
            for value in at(100 * n + moment, **shown, Sload=str(moment)):
                is_false = (n, moment, value.item) == (1, second, item)
                values.append(value._replace(time_us=value.time_us - is_false * 3 * 3600 * 10**6))
    (tmp_path / "day.log").write_text(log_of(values))
    live = [each.cut_s for each in cuts_of(found_in(values, items_of(values)))]
    assert live == [each["cut_s"] for each in split(tmp_path / "day.log")] == pytest.approx([30] * 3, abs=1)


def test_a_false_time_stamp_that_hides_a_whole_cut_is_a_gap():
    values = at(0, tool="4", execution="ACTIVE") + at(30, execution="READY") + at(100, execution="ACTIVE")
    values += at(-9000, execution="READY") + at(200, execution="ACTIVE") + at(230, execution="READY")
    assert [getattr(each, "missed_s", "pass") for each in found_in(values, items_of(values))] == ["pass", 100, "pass"]


def test_a_table_of_tools_is_never_taken_for_the_tool_in_the_cut():
    with pytest.raises(ItemError, match="no item looks like a tool number"):
        choose_items([Item("Sinumerik/Tool/Catalogue/toolNo"), Item("Channel/State/progStatus")], Choice())


def test_an_okumas_limit_is_its_initial_value_and_an_update_resets_the_counter(tmp_path, capsys):
    lines = [
        '|@ASSET@|a|CuttingTool|<CuttingTool assetId="a"><CuttingToolLifeCycle><ProgramToolNumber>3</ProgramToolNumber>'
        '<ToolLife type="PART_COUNT" countDirection="UP" initial="20" limit="0">17</ToolLife>'
        '<ToolLife type="MINUTES" countDirection="UP" initial="0" limit="0">90</ToolLife>'
        "</CuttingToolLifeCycle></CuttingTool>\n",
        log_of(at(0, tool="3", execution="ACTIVE") + at(20, execution="READY")),
        "|@UPDATE_ASSET@|a|ToolLife@type=MINUTES|0\n",
        log_of(at(50, execution="ACTIVE") + at(70, execution="READY")),
        "|@UPDATE_ASSET@|a|ToolLife@type=PART_COUNT|0|CutterStatus|NEW\n",
        log_of(at(90, execution="ACTIVE") + at(110, execution="READY")),
    ]
    (tmp_path / "day.log").write_text("".join(lines))
    assert main(["split", str(tmp_path / "day.log"), "--out", str(tmp_path / "out")]) == 0
    assert capsys.readouterr().out.split()[-4:] == ["T3", "3", "60.0", "1"]
    assert "life_passes: 20" in (tmp_path / "out" / "T3" / "process.yaml").read_text()


def test_the_dmg_with_two_channels_gives_its_three_tools(public_machines, split):
    found = totals(split(public_machines / "short-logs" / "dmg-two-channels.log"))
    assert {name: (passes, round(seconds, 1)) for name, (passes, seconds) in found.items()} == {
        "T21": (1, 4.8),
        "T68": (1, 30.1),
        "T2": (1, 150),
    }
