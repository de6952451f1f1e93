"""Each pass uses a share of the fixed life, by its operation. Counts and gaps add to the sum."""

import pytest

from tests.assessment.edges import actions, day_one
from tests.model.playing import answers, codes
from toolwear.events import Count, Gap, Judgement, Observation, in_order
from toolwear.passes import Pass

OPERATIONS = {"O1048": {"life_passes": 8}, "O1040": {"life_s": 900}}


def cuts(*runs):
    """Each run is an operation, a number of passes and their length."""
    found, age_s = [], 0
    for operation, passes, cut_s in runs:
        for _ in range(passes):
            age_s += cut_s
            found.append(Observation(Pass("T", len(found) + 1, tool_age_s=age_s, cut_s=cut_s, operation=operation)))
    return found


def test_the_shares_add_up_and_the_edge_is_due_at_one():
    model = day_one(life_passes=120, operations=OPERATIONS)
    given = answers(model, cuts(("O1048", 2, 330), ("O1040", 5, 45), ("O7", 60, 3)))
    assert [given[at]["life_used"] for at in (1, 6, 66)] == pytest.approx([0.25, 0.5, 1])
    assert [given[at]["change_in_passes"] for at in (1, 6, 7)] == [6, 10, 59]
    assert actions(given).index("change_now") == 66


def test_a_much_longer_cut_with_no_life_counts_by_its_length():
    given = answers(day_one(life_passes=100), cuts(("O1", 10, 20), ("O2", 2, 30), ("O3", 2, 330), ("O4", 2, 2)))
    assert [given[at]["life_used"] for at in (9, 11, 13, 15)] == pytest.approx([0.1, 0.12, 0.45, 0.47])
    assert given[13]["change_in_passes"] == 3


def test_passes_that_name_no_operation_each_count_as_one():
    assert answers(day_one(life_passes=100), cuts((None, 10, 20), (None, 2, 330)))[-1]["life_used"] == 0.12


def test_an_operation_that_nothing_gives_a_life_is_no_continue():
    given = answers(day_one(operations=OPERATIONS), cuts(("O1048", 2, 330), ("O7", 1, 3), ("O1048", 6, 330)))
    assert actions(given)[1:4] == ["continue", "no_advice", "no_advice"] and "life_missing" in codes(given[3])
    assert given[-1]["action"] == "change_now"


@pytest.mark.parametrize("life", [{"life_passes": 40}, {"life_s": 1200}], ids=str)
@pytest.mark.parametrize("amount", [{"passes": 10}, {"cut_s": 300}, {"life_used": 0.25}], ids=str)
@pytest.mark.parametrize("after", [0, 4, 20])
def test_a_count_in_any_unit_takes_the_place_of_what_was_counted(life, amount, after):
    events = in_order([*cuts((None, after + 30, 30)), Gap(after), Count(after, **amount)])
    given = answers(day_one(**life), events)[after + 2 :]
    assert (given[0]["life_used"], given[0]["tool_age_s"]) == (pytest.approx(11 / 40), 330)
    assert actions(given) == ["continue"] * 25 + ["plan_change"] * 4 + ["change_now"]


@pytest.mark.parametrize("amount", [{"passes": 8}, {"cut_s": 1659}], ids=str)
def test_a_count_that_confirms_the_record_of_several_operations_changes_nothing(amount):
    events = [*cuts(("O1048", 5, 330), ("O7", 3, 3)), Count(8, **amount)]
    given = answers(day_one(life_passes=100, operations=OPERATIONS), events)
    assert [each["life_used"] for each in given[-2:]] == pytest.approx([0.655, 0.655])


@pytest.mark.parametrize("after", [0, 4])
@pytest.mark.parametrize(("life", "amount"), [({"life_passes": 9}, {"cut_s": 900}), ({}, {"life_used": 0.9})], ids=str)
def test_a_count_that_cannot_be_put_into_passes_does_not_make_the_edge_new(life, amount, after):
    events = in_order([*(Observation(Pass("T", number)) for number in range(1, 6)), Count(after, **amount)])
    last = answers(day_one(**life), events)[-1]
    assert "count_doubted" in codes(last) and last["action"] != "continue"
    assert last["life_used"] == (pytest.approx(5 / 9, abs=1e-3) if life else None)


def test_a_caller_whose_own_numbers_include_the_count_is_not_counted_twice():
    events = [Observation(Pass("T", 5)), Count(5, passes=20), Observation(Pass("T", 21))]
    assert answers(day_one(life_passes=100), events)[-1]["life_used"] == 0.21


def test_a_short_gap_ages_the_edge_and_asks_for_a_look_only_where_it_brings_the_change_near():
    given = answers(day_one(life_passes=100), in_order([*cuts((None, 97, 30)), Gap(10, missed_s=90)]))[10:]
    assert given[0]["life_used"] == pytest.approx(0.13)
    assert actions(given) == ["continue"] * 77 + ["inspect"] * 3 + ["plan_change"] * 7 + ["change_now"]


def test_a_gap_is_spent_on_the_operation_that_wears_the_tool_fastest():
    events = [*cuts(("O1048", 1, 100), ("O1040", 1, 90)), Gap(2, missed_s=200)]
    assert answers(day_one(operations=OPERATIONS), events)[-1]["life_used"] == pytest.approx(3 / 8 + 0.1)


def test_a_gap_that_could_have_used_up_the_edge_asks_for_a_look_and_not_for_a_change():
    events = in_order([*cuts((None, 12, 30)), Gap(10, missed_s=8 * 3600), Judgement(11, "good")])
    assert actions(answers(day_one(life_passes=100), events))[9:] == ["continue"] + ["inspect"] * 2 + ["continue"] * 2
