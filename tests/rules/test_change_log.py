"""A shop's own log of changes, as past lives."""

import math
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.rules.calls import cut, upload
from toolwear.store import summaries

LOG = Path(__file__).with_name("change-log.csv")


def test_a_log_becomes_lives_and_twice_is_once(shop, name):
    upload(shop, f"tool,process,life_passes\nlathe-1/T3,{name},120")
    cut(shop, "lathe-1/T3", None, 2)
    assert shop.client.upload_past_lives(LOG, preview=True)["added"] is None
    assert [shop.client.upload_past_lives(LOG)["added"] for _ in range(2)] == [4, 0]
    ended = [(each["passes"], each["reason"], each["ended_at"][:10]) for each in shop.client.edges(name)[1:]]
    assert ended == [
        (118, "worn", "2026-05-11"),
        (131, "worn", "2026-05-13"),
        (47, "broken", "2026-05-14"),
        (120, "scheduled", "2026-05-18"),
    ]
    with shop.plant.store() as store:
        outcomes = [each.outcome(math.inf) for each in summaries.of_edges(store.database, process=name)][1:]
    assert [each.found_at for each in outcomes] == [118, 131, 47, None] and outcomes[-1].passes == 120
    answer = cut(shop, "lathe-1/T3", None)
    assert (answer["edge"], answer["pass"]) == (1, 3)
    assert [row["tool"] for row in shop.client.tool_list() if row["process"] == name] == ["lathe-1/T3"]


def test_two_equal_rows_are_two_edges_and_one_that_toolwear_counted_is_left_out(shop, name):
    shop.client.set_rules(name, {})
    cut(shop, name, name)
    soon = (datetime.now(UTC) + timedelta(minutes=1)).isoformat()
    log = f"date;tool;parts\n11.05.2026;{name};40\n11.05.2026;{name};40\n{soon};{name};40"
    reply = shop.http.post("/v1/past-lives", content=log).json()
    assert reply["added"] == 2 and [each[:29] for each in reply["left_out"]] == ["line 4: toolwear was counting"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("03/04/2026,T1,5,worn", "could swap"),
        ("2999-01-01,T1,5,worn", "future"),
        ("2026-05-11,T1,,worn", "whole number"),
        ("2026-05-11,T1,5,kaputt", "worn, broken"),
    ],
)
def test_a_bad_row_names_its_line_and_adds_nothing(shop, name, row, words):
    shop.client.set_rules(name, {})
    log = f"date,tool,pieces,reason\n2026-05-10,T1,5,worn\n{row}"
    detail = shop.http.post("/v1/past-lives", content=log, params={"process": name}).json()["detail"]
    assert "line 3: " in detail and words in detail and shop.client.edges(name) == []
