"""Rules and the tool list in the store, on both databases."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.process_file import process_from
from toolwear.store import registry, rules, tool_list

FILE = process_from({"life_passes": 20, "operations": {"O1": {"life_passes": 8}}}, "the test")


def in_force(store, name="drill"):
    return registry.serving_model(store, name).process


def test_the_file_applies_only_what_has_changed_in_it(store):
    rules.apply_file(store, "drill", FILE)
    rules.change(store, "drill", {"life_passes": 28, "operations": {"O2": {"life_s": 900}}}, by="Ana", key="1a2b")
    rules.apply_file(store, "drill", FILE)
    assert in_force(store).life_passes == 28

    rules.apply_file(store, "drill", replace(FILE, edge_cost=9.0, operations={}))
    assert in_force(store) == Process(life_passes=28, edge_cost=9, operations={"O2": {"life_s": 900}})
    rules.apply_file(store, "drill", replace(FILE, edge_cost=9.0, operations={}, life_passes=22))
    assert in_force(store).life_passes == 22
    told = [(each.by, each.key, each.after.life_passes) for each in rules.history(store.database, "drill")]
    file = "process.yaml"
    assert told == [(file, None, 20), ("Ana", "1a2b", 28), (file, None, 28), (file, None, 22)]


def test_a_counted_process_stores_no_bundle_until_it_gets_a_file(store):
    assert rules.replace(store, "drill", {"life_passes": 30, "edge_cost": 4})
    assert not store.archive.files.exists(f"{store.archive.root}/models")
    assert in_force(store) == Process(life_passes=30, edge_cost=4)

    rules.apply_file(store, "drill", Process(life_passes=25, indicators=("load",)))
    assert in_force(store) == Process(life_passes=25, edge_cost=4, indicators=("load",))


def test_replacing_resets_the_other_rules_and_keeps_the_sensors(store):
    rules.apply_file(store, "drill", replace(FILE, indicators=("load",), edge_cost=3.0))
    assert not rules.replace(store, "drill", {"operations": {"O2": {"life_s": 60}}})
    assert in_force(store) == Process(indicators=("load",), operations={"O2": {"life_s": 60}})


def test_the_medium_threshold_follows_the_limit_unless_it_was_given(store):
    rules.replace(store, "drill", {"severe_above_um": 300})
    assert rules.change(store, "drill", {"severe_above_um": 90}).medium_above_um == 30
    rules.change(store, "drill", {"medium_above_um": 50})
    assert rules.change(store, "drill", {"severe_above_um": 240}).medium_above_um == 50


def test_a_medium_threshold_that_the_file_states_holds_under_its_new_limit(store):
    for limit_um in (300, 240):
        file = Process(severe_above_um=limit_um, medium_above_um=100)
        assert rules.apply_file(store, "drill", file) == file


def test_changes_at_the_same_time_all_hold(store):
    rules.replace(store, "drill", {})
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: rules.change(store, "drill", {"operations": {f"O{n}": {"life_s": n}}}), range(1, 9)))
    assert len(in_force(store).operations) == 8
    assert registry.editions(store)["drill"].todays_process == in_force(store)


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("drill", {"life_pases": 3}, "life_passes"),
        ("drill", {"channels": ["x"]}, "not a known key"),
        ("drill", {"life_passes": True}, "life_passes"),
        ("drill", {"life_passes": 0}, "life_passes"),
        ("drill", {"life_s": [3]}, "life_s"),
        ("drill", {"operations": {"O1": 8}}, "operations"),
        ("DRILL", {}, "only in case"),
        ("刀" * 100, {}, "too long"),
        ("unassigned", {"life_passes": 3}, "takes no rules"),
    ],
)
def test_what_is_refused_changes_nothing(store, name, given, words):
    rules.replace(store, "drill", {"life_passes": 30})
    with pytest.raises(InputError, match=words):
        rules.replace(store, name, given)
    assert rules.of_all(store.database) == {"drill": Process(life_passes=30)}
    assert len(rules.history(store.database, "drill")) == 1


def test_a_tool_is_unassigned_unless_it_is_listed_under_a_process_that_is_served(store):
    rules.replace(store, "drill", {"life_passes": 30})
    with store.database.writing() as connection:
        tool_list.put(connection, {"T1": "drill"}, by="Ana", key=None)
    assert [tool_list.process_of(store.database, tool) for tool in ("T1", "T2")] == ["drill", "unassigned"]
    assert tool_list.everything(store.database) == {"T1": ["drill"]}
    registry.remove(store, "drill")
    assert in_force(store, tool_list.process_of(store.database, "T1")) == Process()


def test_the_former_rules_of_a_released_database_become_its_history(plant, database_url):
    def stored(life):
        return json.dumps(
            {key: value for key, value in asdict(Process(life_passes=life)).items() if key != "operations"}
        )

    engine, settings = sa.create_engine(database_url.replace("postgresql:", "postgresql+psycopg:")), Config()
    settings.set_main_option("script_location", "toolwear.store:migrations")
    with engine.begin() as connection:
        settings.attributes["connection"] = connection
        command.upgrade(settings, "0002")
        for statement in (
            f"processes VALUES ('drill', 'drill:1', 'drill:1', '{stored(30)}', false)",
            "models VALUES ('drill:1', 'drill', 100, 1, 0, NULL, '', '')",
            f"former_rules VALUES (1, 'drill', 200, '{stored(10)}'), (2, 'drill', 300, '{stored(20)}')",
        ):
            connection.exec_driver_sql(f"INSERT INTO {statement}")
    engine.dispose()

    with plant.store() as store:
        told = rules.history(store.database, "drill")
        lives = [(each.at, each.before and each.before.life_passes, each.after.life_passes) for each in told]
        assert lives == [(100, None, 10), (200, 10, 20), (300, 20, 30)]
        rules.change(store, "drill", {"life_passes": 35})
        assert rules.apply_file(store, "drill", Process(life_passes=30)).life_passes == 35
