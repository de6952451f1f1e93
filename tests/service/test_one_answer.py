"""Input that once gave a reply, a list, training and the value report different stories of one edge."""

import time
from datetime import UTC, datetime

import pytest

from tests.service import rig
from tests.service.calls import codes, post
from toolwear.store import registry, summaries
from toolwear.store.measured import served_edges
from toolwear.value.outcomes import outcome_of
from toolwear_training.fitting.training_range import fit_training_range, sound_life
from toolwear_training.life import End, Life, ends_of

DAY_S = 86_400


class Cutter:
    """One tool in a process of its own."""

    def __init__(self, server, client, name, **rules):
        self.server, self.client, self.name = server, client, (f"of-{name}", name)
        server.plant.register(self.name[0], rig.counted_bundle(self.name[0], **rules))

    def __getattr__(self, call):
        return lambda *values, **fields: getattr(self.client, call)(*self.name, *values, **fields)

    def cut(self, passes, **fields):
        return [self.send_pass(**fields) for _ in range(passes)][-1]

    def post(self, status, path="/v1/passes", **fields):
        return post(self.server, dict(zip(("process", "tool"), self.name, strict=True)) | fields, status, path)

    @property
    def listed(self):
        (now,) = self.client.tools(self.name[0])
        return now

    @property
    def edges(self):
        return self.client.edges(self.name[0])

    def lives(self):
        with self.server.plant.store() as store:
            process = registry.serving_model(store, self.name[0]).process
            served = list(served_edges(store, self.name[0], process))
        seen = [tuple(each.observation for each in edge.passes) for edge in served]
        lives = [
            Life(str(edge.edge), cuts, edge.wear_um, (None,) * len(cuts), edge.judged)
            for edge, cuts in zip(served, seen, strict=True)
        ]
        return process, [sound_life(process, life, fit_training_range([life])) for life in lives]

    def learned(self):
        return list(ends_of(*self.lives()).values())

    def valued(self):
        with self.server.plant.store() as store:
            process = registry.serving_model(store, self.name[0]).process
            return [
                outcome_of(edge, process, process, {})
                for edge in summaries.of_edges(store.database, process=self.name[0])
            ]


@pytest.fixture
def cutter(plain_server, plain_client, tool):
    return lambda **rules: Cutter(plain_server, plain_client, tool, **rules)


def ago(seconds):
    return datetime.fromtimestamp(time.time() - seconds, UTC).isoformat()


def test_a_measured_length_counts_however_long_it_is(cutter):
    tool = cutter(life_s=900)
    tool.cut(8, cut_s=20)
    given = [tool.send_pass(cut_s=330) for _ in range(14)]
    assert [each["action"] for each in given[1:]] == ["change_now"] * 13
    assert (tool.listed["tool_age_s"], tool.listed["life_used"]) == (4780, pytest.approx(4780 / 900))


def test_a_timer_that_restarts_makes_no_edge_younger(cutter):
    tool = cutter(life_s=900)
    given = [tool.send_pass(tool_age_s=age_s) for age_s in (100, 200, 300, 400, 100, 200, 300, 400, 500)]
    assert [each["tool_age_s"] for each in given] == list(range(100, 901, 100))
    assert [each["action"] for each in given[3:]] == ["continue"] + ["inspect"] * 4 + ["change_now"]


def test_ids_that_come_round_flag_the_tool_until_its_count_is_set(cutter):
    tool = cutter(life_passes=12)
    given = [tool.send_pass(id=f"part-{1 + number % 5}") for number in range(15)]
    assert [each["action"] for each in given] == ["continue"] * 5 + ["inspect"] * 10
    assert codes(tool.listed) == ["count_doubted"]
    assert codes(tool.set_count(passes=15)) == ["life_reached"]


def test_ids_that_come_round_after_a_change_list_the_new_edge(cutter):
    tool = cutter(life_passes=12)
    for name in "abc":
        tool.send_pass(id=name)
    tool.change_tool("scheduled")
    assert tool.send_pass(id="a") == tool.listed
    assert (tool.listed["edge"], tool.listed["action"]) == (2, "inspect")


def test_a_refused_pass_leaves_a_doubt_until_it_is_taken_after_all(cutter):
    tool = cutter(life_passes=20)
    for number in range(1, 5):
        tool.send_pass(number, id=f"old-{number}")
    for number in range(1, 5):
        tool.post(409, id=f"new-{number}", **{"pass": number})
    assert codes(tool.send_pass(5, id="new-5")) == ["count_doubted"]
    assert [each["kind"] for each in tool.journal()] == ["pass_doubted"] * 4

    tool.void_pass(id="new-5")
    tool.change_tool("worn")
    assert not tool.edges[0]["is_whole"]
    assert [tool.send_pass(number, id=f"new-{number}")["action"] for number in range(1, 5)] == ["continue"] * 4
    assert tool.edges[0]["is_whole"]


@pytest.mark.parametrize("after_pass", [2, 3])
def test_a_gap_goes_with_the_passes_that_a_late_change_moves(cutter, after_pass):
    tool = cutter(life_passes=20)
    tool.cut(3)
    tool.report_gap()
    tool.cut(1)
    tool.change_tool("scheduled", after_pass=after_pass)
    assert (tool.listed["edge"], codes(tool.listed)) == (2, ["passes_missing"])


def test_late_changes_and_their_undoing_invent_no_pass(cutter):
    tool = cutter(life_passes=20)
    for number in range(1, 8):
        tool.send_pass(number, tool_age_s=10 * number)
    tool.change_tool("scheduled", after_pass=2)
    tool.change_tool("scheduled", after_pass=3)
    tool.undo_change(2)
    assert [(each["passes"], each["tool_age_s"]) for each in tool.edges] == [(2, 20), (5, 50)]


@pytest.mark.parametrize("timed", [False, True])
def test_passes_that_were_cut_before_a_change_go_to_the_old_edge(cutter, timed):
    tool = cutter(life_passes=20)
    for seconds in (900, 840):
        tool.send_pass(ended_at=ago(seconds))
    tool.change_tool("scheduled", at=ago(500) if timed else None)
    assert tool.send_pass(ended_at=ago(0))["edge"] == 2
    assert [tool.send_pass(ended_at=ago(seconds))["pass"] for seconds in (780, 720)] == [3, 4]
    assert [each["passes"] for each in tool.edges] == [4, 1]


def test_a_change_that_is_timed_in_the_future_takes_no_passes_from_the_new_edge(cutter):
    tool = cutter(life_passes=5)
    tool.send_pass(ended_at=ago(0))
    tool.change_tool("scheduled", at=ago(-7200))
    for _ in range(5):
        last = tool.send_pass(ended_at=ago(0))
    assert (last["edge"], last["pass"], last["action"]) == (2, 5, "change_now")


@pytest.mark.parametrize("behind_s", [5 * 3600, 400 * DAY_S], ids=["a clock that is behind", "a recording"])
@pytest.mark.parametrize("timed_now", [False, True])
def test_passes_whose_clock_is_behind_still_age_the_new_edge(cutter, behind_s, timed_now):
    tool = cutter(life_passes=20)
    tool.send_pass(ended_at=ago(behind_s))
    tool.change_tool("scheduled", at=ago(0) if timed_now else None)
    time.sleep(0.5)
    assert tool.send_pass(ended_at=ago(behind_s - 0.3 if behind_s < DAY_S else behind_s - 60))["edge"] == 2


def test_a_change_of_last_month_stays_in_last_month(cutter):
    tool = cutter(life_passes=20)
    for days in (42, 41, 40, 2, 1):
        tool.send_pass(ended_at=ago(days * DAY_S))

    def ended_days_ago():
        return [round((time.time() - each.edge.ended_at) / DAY_S) for each in tool.valued() if each.edge.ended_at]

    tool.change_tool("scheduled", after_pass=3)
    assert ended_days_ago() == [40]
    tool.undo_change(1)
    tool.change_tool("worn", at=ago(39 * DAY_S))
    assert (ended_days_ago(), [each["passes"] for each in tool.edges]) == ([39], [3, 2])
    assert [tool.change_tool("other", at=ago(41.5 * DAY_S))["changed"] for _ in range(2)] == [True, False]
    assert [each["passes"] for each in tool.edges] == [1, 2, 2]


def test_a_judgement_for_a_mistyped_later_pass_gives_the_list_and_the_replies_one_answer(cutter):
    tool = cutter(life_passes=10)
    tool.cut(4)
    tool.judge("good", number=8)
    for action in ["continue"] * 3 + ["plan_change"] * 2 + ["change_now"]:
        given = tool.send_pass()
        assert (given["action"], given) == (action, tool.listed)
    assert tool.edges[0]["first_change_now"] == 10

    tool.change_tool("scheduled")
    first = tool.cut(1)
    tool.cut(3)
    tool.judge("broken", edge=2, number=40)
    tool.cut(1)
    assert codes(tool.void_pass(id=first["id"])) == ["judged_broken"]
    given = tool.send_pass()
    assert (codes(given), given) == (["judged_broken"], tool.listed)
    assert (tool.edges[1]["first_change_now"], tool.edges[1]["life_passes"]) == (3, 2)


@pytest.mark.parametrize("by_entry", [False, True])
def test_correcting_one_flute_keeps_the_others(cutter, by_entry):
    tool = cutter(life_passes=20, severe_above_um=300)
    tool.cut(5)
    tool.measure([310, 820])
    wrong = tool.edges[0]["readings"][0]["entry"]
    now = tool.measure([310, 220], replaces=wrong) if by_entry else [tool.measure(220) for _ in range(2)][-1]
    assert (now["action"], tool.edges[0]["readings"][0]["flutes_um"]) == ("change_now", [310, 220])
    assert tool.journal()[0]["corrects"] == wrong
    assert tool.post(409, "/v1/measurements", wear_um=None, replaces=wrong)["field"] == "replaces"


def test_a_correction_may_move_a_reading_to_another_pass(cutter):
    tool = cutter(life_passes=20, severe_above_um=300)
    tool.cut(5)
    tool.measure(100, number=2)
    tool.measure(100, number=4, replaces=tool.edges[0]["readings"][0]["entry"])
    assert [each["pass"] for each in tool.edges[0]["readings"]] == [4]


@pytest.mark.parametrize("start", [{"missed_s": None}, {"passes": 20}, {"life_used": 0.5}], ids=str)
def test_an_edge_that_was_put_in_used_is_no_whole_life(cutter, start):
    tool = cutter(life_passes=40)
    tool.report_gap() if "missed_s" in start else tool.set_count(**start)
    for passes in (8, 30):
        tool.cut(passes)
        tool.change_tool("worn")
    assert tool.learned() == [End(8, ended=False), End(29, ended=True)]


def test_a_first_edge_that_is_said_to_be_new_is_a_whole_life(cutter):
    tool = cutter(life_passes=40)
    tool.report_gap()
    tool.cut(3)
    assert tool.set_count(passes=3)["action"] == "continue"
    tool.change_tool("worn")
    assert tool.learned() == [End(2, ended=True)]


def test_a_stray_judgement_that_a_later_one_clears_ends_no_life(cutter):
    tool = cutter(life_passes=40)
    tool.cut(2)
    tool.judge("worn")
    tool.cut(1)
    assert tool.judge("good")["action"] == "continue"
    tool.cut(20)
    tool.change_tool("scheduled")
    assert (tool.learned(), tool.valued()[0].failures) == ([End(23, ended=False)], 0)


@pytest.mark.parametrize(("passes", "is_worn"), [(10, True), (18, False), (20, False), (22, False), (30, True)])
def test_a_change_for_worn_is_a_judgement_unless_it_follows_the_advice(cutter, passes, is_worn):
    tool = cutter(life_passes=20)
    tool.cut(passes)
    tool.change_tool("worn")
    assert tool.learned() == [End(passes - is_worn, ended=is_worn)]
    assert (tool.valued()[0].failures, tool.edges[0]["life_passes"]) == (is_worn, passes - 1 if is_worn else None)


def test_a_longer_life_makes_no_failure_of_an_edge_that_was_changed_on_advice(cutter):
    tool = cutter(life_passes=20)
    tool.cut(20)
    tool.change_tool("worn")
    assert tool.server.http.patch(f"/v1/processes/{tool.name[0]}", json={"life_passes": 40}).is_success
    tool.judge("good", number=3, edge=1)
    assert (tool.learned()[0].ended, tool.edges[0]["first_change_now"]) == (False, 20)


def test_a_breakage_under_continue_is_no_advice_followed(cutter):
    tool = cutter(life_passes=20)
    tool.cut(6)
    tool.judge("broken")
    tool.change_tool("broken")
    (valued,) = tool.valued()
    assert (valued.advice, valued.broken, tool.edges[0]["warned"]) == (None, True, False)


@pytest.mark.parametrize(
    ("wear_um", "doubted"),
    [([50, 100, 1300, 160, 200], [1300]), ([50, 100, 1300, 160], [160]), ([50, 100, 13, 160], [13])],
)
def test_the_advice_and_training_believe_the_same_readings(cutter, wear_um, doubted):
    tool = cutter(life_passes=40, severe_above_um=300)
    for each in wear_um:
        tool.cut(1)
        tool.measure(each)
    assert [each["wear_um"] for each in tool.edges[0]["readings"] if each["doubted"]] == doubted
    assert list(tool.lives()[1][0].wear_um.values()) == [each for each in wear_um if each not in doubted]
    assert ("limit_passed" in codes(tool.listed)) == tool.learned()[0].ended == (doubted == [160])


def test_the_journal_keeps_who_did_what_and_when(cutter):
    tool, at = cutter(life_passes=20), "2027-01-01T06:00:00Z"
    tool.post(201, id="a", by="MES", ended_at="2027-01-01T05:00:00Z")
    tool.post(200, "/v1/measurements", judged="good", by="Ana", at=at)
    tool.post(200, "/v1/tool-changes", reason="other", by="=Ben", at=at)
    assert [(each["kind"], each["by"], each["at"][11:13]) for each in tool.journal()] == [
        ("pass_posted", "MES", "05"), ("edge_inspected", "Ana", "06"), ("tool_changed", "=Ben", "06")
    ]  # fmt: skip


def test_a_tool_with_no_process_is_counted_and_takes_the_life_of_its_control(plain_client, tool):
    first = plain_client.send_pass(None, tool)
    assert (first["process"], first["action"], first["life_used"]) == ("unassigned", "no_advice", None)
    second = plain_client.send_pass(None, tool, control_life={"life_passes": 2})
    assert (second["action"], second["basis"], second["life_used"]) == ("change_now", "fixed_life", 1)
    assert plain_client.change_tool(None, tool, "scheduled")["changed"]


def test_a_cutter_that_moves_takes_its_history_and_sets_the_pockets_own_aside(cutter):
    tool = cutter(life_passes=20)
    (process, name), client = tool.name, tool.client
    tool.cut(7, machine="m1")
    client.send_pass(process, "pocket", machine="m2")
    assert tool.post(409, "/v1/tool-renames", to="pocket", moved=True)["field"] == "to"
    client.change_tool(process, "pocket", "other")
    assert tool.rename_tool("pocket", moved=True)["changed"]
    given = client.send_pass(process, "pocket", machine="m2")
    assert (given["pass"], given["action"]) == (8, "continue")
    assert [each["tool"][:13] for each in tool.edges] == ["pocket", "pocket (until"]
    assert codes(client.send_pass(process, name)) == ["passes_missing"]


def test_the_change_has_a_time_by_the_clock_that_leaves_out_the_night(cutter):
    tool, now = cutter(life_passes=30), round(time.time())
    times = [*range(now - 50_000, now - 49_700, 60), *range(now - 240, now + 1, 60)]
    given = [tool.send_pass(ended_at=datetime.fromtimestamp(each, UTC)) for each in times]
    assert given[0]["change_at"] is None
    assert datetime.fromisoformat(given[-1]["change_at"]).timestamp() == now + 20 * 60
    assert [len(tool.client.tools(tool.name[0], due_within_s=each)) for each in (1199, 1200)] == [0, 1]
