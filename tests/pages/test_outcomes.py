"""Every expected figure here is worked out by hand."""

import dataclasses

import pytest

from toolwear.history.advised import Advised, Work
from toolwear.history.entries import Told
from toolwear.process import Process
from toolwear.store.summaries import EdgeSummary, Inspection
from toolwear.value.figures import figures_of
from toolwear.value.outcomes import outcome_of

PROCESS = Process(severe_above_um=300, life_passes=100, edge_cost=20, failure_cost=400)
UNKNOWN = dict.fromkeys(["process", "tool", "edge", "machine", "tool_age_s", "started_at", "ended_at", "action"])


def edge(passes, called=None, reason="scheduled", basis="wear", read=(), judged=(), **more):
    shadow = "continue" if more.pop("shadowed", False) else None
    last = Told("change_now" if called else more.get("action", "continue"), basis, shadow)
    work = {"": Work(None, None, passes, more.get("tool_age_s"))}
    advised = Advised(last, called, called, more.pop("first_shadow_change_now", None), called, work)
    facts = {"passes": passes, "advised": advised, "reason": reason, "running": reason is None}
    looks = {"readings": tuple(read), "judgements": tuple(Inspection(at, at, judged=word) for at, word in judged)}
    return EdgeSummary(**UNKNOWN | facts | looks | more)


def reading(number, wear_um, estimate_um=None, doubted=False):
    interval = (None, None) if estimate_um is None else (estimate_um - 20, estimate_um + 20)
    answered = dict(zip(("estimate_um", "low_um", "high_um"), (estimate_um, *interval), strict=True))
    return Inspection(number, None if doubted else number, flutes_um=(wear_um,), **answered)


def figures(*edges, process=PROCESS, baseline=None):
    return figures_of([outcome_of(each, process, baseline or process, {}) for each in edges])


CASES = {
    "a longer life that the model allowed": (
        edge(120, called=120, reason="worn"),
        {"followed": 1, "life_percent": 120, "edges_saved": 0.2, "unchecked": 1, "saving": 4, "failure_spend": 0},
    ),
    "one that was checked": (edge(120, 120, judged=[(120, "good")]), {"edges_saved": 0.2, "unchecked": 0}),
    "passes after change_now earn nothing": (
        edge(150, called=110),
        {"ignored": 1, "passes_after_change_now": 40, "edges_saved": 0.1},
    ),
    "nor does running past a fixed life": (edge(150, 100, basis="fixed_life"), {"edges_saved": 0, "saving": 0}),
    "nor running with no advice": (edge(150, basis=None), {"life_percent": 150, "edges_saved": 0}),
    "an early change is charged": (edge(80, called=80), {"edges_saved": -0.2, "saving": -4}),
    "also one that only followed plan_change": (edge(70, action="plan_change"), {"edges_saved": -0.3}),
    "or a false alarm": (edge(50, basis="fixed_life", action="inspect"), {"edges_saved": -0.5}),
    "but not an edge that had cut before it was counted": (
        edge(3, basis="fixed_life", action="inspect", is_whole=False),
        {"edges": 1, "edge_spend": 20, "mean_life_passes": None, "life_percent": None, "edges_saved": None},
    ),
    "or one at a fixed life that was raised since": (edge(80, 80, basis="fixed_life"), {"edges_saved": 0}),
    "or one that nobody advised": (edge(30, reason="other"), {"followed": 0, "edges_saved": 0}),
    "or the edge had failed": (
        edge(80, 80, read=[reading(80, 320)]),
        {"edges_saved": 0, "failures_added": 0},
    ),
    "a breakage within the fixed life is not the advice's": (
        edge(60, reason="broken"),
        {"breakages": 1, "passes_past_limit": 0, "failure_spend": 400, "saving": 0},
    ),
    "one past it is": (edge(111, reason="broken"), {"edges_saved": 0.1, "failures_added": 1, "saving": 2 - 400}),
    "an edge that was changed as worn before any advice had failed": (
        edge(111, reason="worn"),
        {"passes_past_limit": 1, "failures_added": 1},
    ),
    "a late reading shows failures since": (
        edge(120, called=118, read=[reading(116, 310)]),
        {"passes_past_limit": 5, "failures_added": 3, "edges_saved": 0.15, "saving": 3 - 1200},
    ),
    "a later look outweighs a judgement": (
        edge(90, called=50, judged=[(49, "worn")], read=[reading(50, 200)]),
        {"overruled": 1, "ignored": 0, "passes_after_change_now": 40, "passes_past_limit": 0},
    ),
    "but a doubted reading outweighs nothing": (
        edge(90, called=50, judged=[(50, "worn")], read=[reading(50, 20, 290, doubted=True)]),
        {"ignored": 1, "passes_past_limit": 41, "readings": None},
    ),
    "a running edge has no life yet": (
        edge(130, called=110, reason=None),
        {"edges": 0, "running": 1, "ignored": 1, "life_percent": None, "saving": None, "edge_spend": 0},
    ),
    "estimates are set beside readings": (
        edge(50, read=[reading(0, 10), reading(10, 100, 110), reading(20, 200, 170)]),
        {"readings": 2, "mae_um": 20, "bias_um": -10, "coverage_percent": 50},
    ),
    "a shadow model that called sooner": (
        edge(100, 100, basis="fixed_life", shadowed=True, first_shadow_change_now=90, judged=[(98, "worn")]),
        {"shadow_sooner": 1, "shadow_passes_given_up": 10, "shadow_failures_avoided": 3, "saving": 0},
    ),
    "one that had not called": (
        edge(100, 100, basis="fixed_life", shadowed=True),
        {"shadow_sooner": 0, "shadow_later": 1, "edges_saved": 0},
    ),
}


@pytest.mark.parametrize(("summary", "expected"), CASES.values(), ids=CASES)
def test_the_figures_of_one_edge(summary, expected):
    found = figures(summary)
    assert {name: found[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("life", "summary", "saved"),
    [
        (145, edge(145, 145, basis="fixed_life"), 0.45),
        (145, edge(190, 190, basis="fixed_life"), 0.45),
        (90, edge(90, 90, basis="fixed_life"), -0.1),
        (100, edge(175, 175, basis="fixed_life", on_trial=True), 0.75),
    ],
    ids=["a longer life", "and no more than it allowed", "a shorter one", "a trial"],
)
def test_an_edge_is_measured_against_the_life_that_the_shop_started_with(life, summary, saved):
    assert (
        figures(summary, process=dataclasses.replace(PROCESS, life_passes=life), baseline=PROCESS)["edges_saved"]
        == saved
    )


def test_a_life_in_seconds_is_compared_in_seconds():
    process = Process(life_s=600, edge_cost=10)
    assert figures(edge(30, called=30, tool_age_s=720), process=process)["saving"] == 2
    # One more pass of 70 s would not have fitted into the fixed life either.
    assert figures(edge(8, called=8, tool_age_s=560, basis="fixed_life"), process=process)["saving"] == 0


def test_no_saving_is_claimed_without_a_fixed_life_or_beside_a_failure_of_unknown_cost():
    gained, broke = edge(120, called=120), edge(111, reason="broken")
    assert figures(gained, process=dataclasses.replace(PROCESS, life_passes=None))["saving"] is None
    no_failure_cost = dataclasses.replace(PROCESS, failure_cost=None)
    assert figures(gained, process=no_failure_cost)["saving"] == 4
    assert figures(gained, broke, process=no_failure_cost)["saving"] is None
