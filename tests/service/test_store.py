"""The schema, upgrades, retention and S3."""

import importlib
import json
import pkgutil
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext

from tests.service import rig
from tests.service.calls import cut, kind_of, post
from toolwear import Client
from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.store import retention, tables
from toolwear.store.database import REVISION, open_database
from toolwear.store.errors import UnavailableError
from toolwear.store.measured import served_edges


def test_the_migrations_give_the_schema(server):
    for module in pkgutil.iter_modules([str(Path(tables.__file__).parent)]):  # Some define tables of their own.
        importlib.import_module(f"toolwear.store.{module.name}")
    with server.plant.store() as store, store.database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == REVISION


def test_gateways_that_start_together_migrate_once(new_plant, tmp_path):
    settings = {"TOOLWEAR_DATABASE_URL": new_plant.postgres.new_database()} if new_plant.postgres else {}
    plant = rig.Plant(tmp_path, {}, **settings)
    with ThreadPoolExecutor(2) as threads:
        runs = list(threads.map(lambda _: plant.run("serve", "--migrate-only"), range(2)))
    assert [(done.returncode, done.stderr) for done in runs] == [(0, "The database has the current schema.\n")] * 2


def test_a_database_from_a_newer_version_is_refused(new_plant):
    plant = new_plant()
    with plant.store() as store, store.database.writing() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match=r"newer toolwear.*Upgrade"), plant.store():
        pass


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "toolwear.db").write_text("not a database at all")
    with pytest.raises(UnavailableError, match="not a database"):
        open_database(tmp_path / "toolwear.db")


def archived(plant, process, tool):
    """By edge, the key of its last pass's signals, or None once they are gone."""
    with plant.store() as store:
        served = [each for each in served_edges(store, process, Process()) if each.tool == tool]
        keys = {each.edge: each.passes[-1].signals for each in served}
        return {edge: key if store.archive.get(key) else None for edge, key in keys.items()}


def three_edges(server, tool):
    """The first is measured, the second is not, and the third runs. Returns the keys of their signals."""
    post(server, cut(tool, 1, index=1, edge=1))
    post(server, {"process": "demo-milling", "tool": tool, "edge": 1, "wear_um": 50}, 200, "/v1/measurements")
    for edge in (2, 3):
        post(server, cut(tool, 1, index=edge, edge=edge))
    return archived(server.plant, "demo-milling", tool)


def test_retention_spares_what_a_model_of_lives_can_learn_from(server, client, tool):
    for edge, reason in enumerate(("worn", "broken", "scheduled", "scheduled"), 1):
        post(server, cut(tool, 1, index=edge))
        client.change_tool("demo-milling", tool, reason)
    client.judge("demo-milling", tool, "good", edge=3)
    with server.plant.store() as store:
        while retention.sweep_one(store, ended_before=time.time()):
            pass
    assert [edge for edge, key in sorted(archived(server.plant, "demo-milling", tool).items()) if key] == [1, 2, 3]


def test_retention_spares_running_measured_and_recent_edges(server, client, tool):
    started, keys = time.time(), three_edges(server, tool)

    def kept_after_sweep(ended_before):
        with server.plant.store() as store:
            while retention.sweep_one(store, ended_before=ended_before):
                pass
            kept = [edge for edge, key in keys.items() if store.archive.get(key)]
        assert [edge for edge, key in archived(server.plant, "demo-milling", tool).items() if key] == kept
        return kept

    assert kept_after_sweep(started) == [1, 2, 3]
    assert kept_after_sweep(time.time()) == [1, 3]
    client.measure("demo-milling", tool, None, edge=1)
    assert kept_after_sweep(time.time()) == [3]
    assert len(client.passes("demo-milling", tool)) == 3


@pytest.mark.slow
@pytest.mark.skipif(not rig.WEED, reason="SeaweedFS is not installed")
def test_with_postgresql_and_s3_the_workspace_holds_nothing(postgres, tmp_path_factory, bundles):
    with rig.S3(tmp_path_factory.mktemp("s3")) as s3:
        settings = s3.settings | {
            "TOOLWEAR_DATABASE_URL": postgres.new_database(),
            "TOOLWEAR_KEEP_SIGNALS_DAYS": "0.00004",
        }
        plant = rig.Plant(tmp_path_factory.mktemp("plant"), bundles, **settings)
        with plant.serve() as server, plant.store() as store:
            keys = three_edges(server, "T1")
            rig.until(lambda: archived(plant, "demo-milling", "T1")[2] is None, "retention")
            assert [store.archive.get(keys[edge]) is not None for edge in (1, 2, 3)] == [True, False, True]
            assert not (plant.folder / ".toolwear").exists()

            with rig.frozen(s3.process.pid):
                started = time.monotonic()
                assert kind_of(server.http.post("/v1/passes", json=cut("T2", 1))) == "unavailable"
                print(f"503 after {time.monotonic() - started:.2f} s")
            rig.until(server.ready, "service to resume")
            assert server.http.post("/v1/passes", json=cut("T2", 1)).status_code in (200, 201)
            s3.process.kill()
            s3.process.wait()
            assert kind_of(server.http.post("/v1/passes", json=cut("T2", 2))) == "unavailable"
            assert server.http.get("/readyz").status_code == 503


def copy_at_its_schema(file, url):
    source, target = sa.create_engine(f"sqlite:///{file}"), sa.create_engine(url.replace(":", "+psycopg:", 1))
    settings, schema = Config(), sa.MetaData()
    settings.set_main_option("script_location", "toolwear.store:migrations")
    with source.connect() as old, target.begin() as new:
        settings.attributes["connection"] = new
        command.upgrade(settings, old.scalar(sa.text("SELECT version_num FROM alembic_version")))
        schema.reflect(old, only=lambda name, _: name != "alembic_version")
        for table in schema.tables.values():
            if rows := [dict(row) for row in old.execute(table.select()).mappings()]:
                new.execute(table.insert(), rows)
    source.dispose(), target.dispose()


def stored_plant(new_plant, folder, name):
    """The fixtures are simulated, and were written by released versions. Never make them again."""
    with zipfile.ZipFile(Path(__file__).parent / f"fixtures/{name}.zip") as fixture:
        fixture.extractall(folder / ".toolwear")
    settings = {"TOOLWEAR_DATABASE_URL": new_plant.postgres.new_database()} if new_plant.postgres else {}
    if settings:
        copy_at_its_schema(folder / ".toolwear/toolwear.db", *settings.values())
    return rig.Plant(folder, {}, **settings)


def as_far_as(then, now):
    """`now`, with only the fields that `then` has."""
    if isinstance(then, dict):
        return {name: as_far_as(value, now[name]) for name, value in then.items()}
    if isinstance(then, list) and len(then) == len(now):
        return [as_far_as(*pair) for pair in zip(then, now, strict=True)]
    return now


@pytest.mark.parametrize("schema", [1, 2])
def test_a_store_with_corrections_gives_the_lists_that_it_gave(new_plant, tmp_path, schema):
    plant = stored_plant(new_plant, tmp_path, f"corrected-store-{schema}")
    then = json.loads((tmp_path / ".toolwear/listed.json").read_text())
    with plant.serve() as server, Client(server.url) as client:
        now = {name: server.http.get(f"/v1/{name}", params={"limit": 1000}).json()["items"] for name in then}
        for lists in (then, now):
            shown = ("tool", "edge", "pass", "action")
            lists["tools"] = [[each[name] for name in shown] for each in lists["tools"]]
        assert as_far_as(then, now) == then

        if schema == 1:
            readings = [[each["wear_um"] for each in edge["readings"]] for edge in client.edges(tool="late")]
            assert readings == [[82, 310], [10]]
            assert client.send_pass("turning", "late", 1, tool_age_s=31, indicators={"load": 40}) in now["passes"]
            assert client.undo_change("turning", "named", 17)["current_edge"] == 17
        else:
            again = client.send_pass("turning", "voided", id="p8", cut_s=80, machine="m1", indicators={"load": 40})
            assert (again["pass"], client.void_pass("turning", "voided", id="p3")["pass"]) == (7, 7)
            assert not client.change_tool("turning", "changed", "worn", id="late")["changed"]
            assert client.undo_change("turning", "changed", 1)["changed"]
            assert [(each["passes"], each["tool_age_s"]) for each in client.edges(tool="changed")] == [(24, 720)]


def test_a_store_of_the_first_format_is_served(new_plant, tmp_path):
    """T1 has a measured first edge of one pass, and a running second of two."""
    plant = stored_plant(new_plant, tmp_path, "simulated-store-1")
    with plant.serve() as server, Client(server.url) as client, plant.store() as store:
        rig.until(lambda: "stale" not in client.tools()[0], "the edge to be assessed anew")
        assert [(each["edge"], each["basis"], each["tool_age_s"]) for each in client.tools()] == [(2, "wear", 50.3)]
        summed = [(each["passes"], each["tool_age_s"], len(each["readings"])) for each in client.edges()]
        assert summed == [(1, 37.7, 1), (2, 50.3, 0)]
        given = client.passes("demo-milling", "T1")
        assert [(each["edge"], each["pass"]) for each in given] == [(1, 1), (2, 1), (2, 2)]
        process = rig.registry.serving_model(store, "demo-milling").process
        assert [list(edge.wear_um) for edge in served_edges(store, "demo-milling", process)] == [[1], []]

        # The stored bundle, given the stored signals again, estimates what it did then.
        for stored, then in zip(list(served_edges(store, "demo-milling", process))[1].passes, given[1:], strict=True):
            (file := tmp_path / "pass.npy").write_bytes(store.archive.get(stored.signals))
            fields = {name: value for name, value in vars(stored.pass_).items() if value} | {"file": file}
            assert client.send_pass("demo-milling", **fields) == then
            again = client.send_pass("demo-milling", **fields | {"tool": "T2"})
            assert again["wear_um"]["estimate"] == pytest.approx(then["wear_um"]["estimate"], rel=0.05)

        third = [client.send_pass("demo-milling", **fields | {"tool": tool, "number": 3}) for tool in ("T1", "T2")]
        assert (third[0]["edge"], third[0]["wear_um"]) == (2, pytest.approx(third[1]["wear_um"], rel=0.05))
        client.undo_change("demo-milling", "T1", 1)
        assert [(each["edge"], each["passes"]) for each in client.edges(tool="T1")] == [(1, 4)]
