import itertools
import os
import sqlite3
import subprocess
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from tests.service import rig
from tests.service.calls import change, counted, cut, post
from toolwear.cli.main import main
from toolwear.errors import InputError
from toolwear.process import Process
from toolwear.store import backup, jobs, registry, rules
from toolwear.store.measured import served_edges


def listed(server, path, **query):
    return server.http.get(f"/v1/{path}", params=query | {"limit": 1000}).json()["items"]


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def emptied(plant):
    (plant.folder / "params.yaml").unlink()
    return plant


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """The current folder, with a dataset and a store."""
    plant = rig.Plant(tmp_path / "plant", {"turning": rig.counted_bundle("turning", life_passes=20)})
    (plant.folder / "data/Fräser").mkdir(parents=True)
    (plant.folder / "data/Fräser/passes.csv").write_text("tool,pass\n")
    monkeypatch.chdir(plant.folder)
    monkeypatch.setenv("TOOLWEAR_WORKSPACE", "")
    return plant


def restore(file, folder):
    folder.mkdir(exist_ok=True)
    os.environ["TOOLWEAR_WORKSPACE"] = str(folder)
    return main(["restore", str(file), "--no-gaps"])


@pytest.mark.slow
def test_the_second_backup_under_load_restores_with_a_gap_on_every_running_tool(new_plant, tmp_path):
    plant, file, dump, done = new_plant(), tmp_path / "plant.zip", tmp_path / "plant.dump", threading.Event()
    postgres, settings = new_plant.postgres, {}
    with plant.serve() as server, ThreadPoolExecutor(1) as threads:

        def load():
            for number in itertools.takewhile(lambda _: not done.wait(0.05), itertools.count()):
                post(server, cut(tool := f"busy-{number // 3}", number % 3 + 1))
                post(server, {"process": "demo-milling", "tool": tool, "judged": "good"}, 200, "/v1/measurements")
                if number % 3 == 2:
                    change(server, tool, "demo-milling")

        loading = threads.submit(load)
        try:
            assert plant.run("backup", file).returncode == 0
            with plant.store() as store:
                rules.change(store, "turning", {"life_passes": 33}, by="the test", key=None)
            for tool, name in itertools.product(("ended", "running"), "abc"):
                post(server, counted(tool, name))
            change(server, "ended", "turning")
            edges, before = listed(server, "edges", process="turning"), listed(server, "passes")
            if postgres:
                live = plant.environment["TOOLWEAR_DATABASE_URL"]
                subprocess.run([postgres.programs / "pg_dump", "--format=custom", "--file", dump, live], check=True)
            second = plant.run("backup", file)
            post(server, counted("running", "lost"))
        finally:
            done.set()
        loading.result()
        served = listed(server, "passes")
    assert (second.returncode, "pg_dump" in second.stderr) == (0, bool(postgres))

    copy = emptied(rig.Plant(tmp_path / "copy", {}))
    if postgres:
        assert "TOOLWEAR_DATABASE_URL" in copy.run("restore", file).stderr
        settings["TOOLWEAR_DATABASE_URL"] = postgres.new_database()
        subprocess.run([postgres.programs / "pg_restore", "--dbname", *settings.values(), dump], check=True)
        copy.environment |= settings
    restoring = copy.run("restore", file)
    assert restoring.returncode == 0, restoring.stderr
    with copy.serve() as restored, copy.store() as store:
        passes = listed(restored, "passes")
        assert all(each in passes for each in before) and all(each in served for each in passes)
        ended, running = edges
        assert listed(restored, "edges", process="turning") == [
            ended,
            running | {"action": "inspect", "is_whole": False},
        ]
        assert registry.serving(store, "turning").todays_process.life_passes == 33
        tools = listed(restored, "tools")
        assert tools and all("passes_missing" in str(each["reasons"]) for each in tools)
        assert [post(restored, counted(tool, "next"))["action"] for tool in ("running", "ended")] == ["inspect"] * 2
        keys = [each.signals for edge in served_edges(store, "demo-milling", Process()) for each in edge.passes]
        assert keys and all(store.archive.get(key) for key in keys)
        assert jobs.latest(store.database)["backup"].status == "ok"


def test_all_comes_back_but_caches_environments_and_earlier_backups(workspace, tmp_path):
    folder = workspace.folder
    for name in (".toolwear/features/x", ".dvc/tmp/rwlock", ".venv/pyvenv.cfg", ".dvc/config.local", "../nas/cut.csv"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    (folder / ".dvc/config.local").chmod(0o600)
    (folder / ".git/refs").mkdir(parents=True)
    (folder / "data/linked").symlink_to(tmp_path / "nas")
    (folder / "data/loop").symlink_to(folder)
    assert [main(["backup", name]) for name in ("monday.zip", "tuesday.zip", "tuesday.zip")] == [0, 0, 0]
    assert restore(folder / "tuesday.zip", copy := tmp_path / "copy") == 0
    assert {name for name in files_in(copy) if not name.startswith(".toolwear/archive/")} == {
        *("params.yaml", "data/Fräser/passes.csv", "data/linked/cut.csv", ".dvc/config.local"),
        *(".toolwear/toolwear.db", ".toolwear/.gitignore"),
    }
    assert files_in(copy / ".toolwear/archive") == files_in(folder / ".toolwear/archive") != {}
    assert (copy / ".git/refs").is_dir()
    assert [path.stat().st_mode & 0o777 for path in (copy / ".dvc/config.local", folder / "monday.zip")] == [0o600] * 2


@pytest.mark.parametrize("mishap", ["a full disk", "a bad disk", "training", "a damaged database"])
def test_a_backup_that_fails_keeps_the_older_one_and_is_recorded(workspace, tmp_path, monkeypatch, capsys, mishap):
    file, killed = tmp_path / "kept/plant.zip", tmp_path / "kept/.plant.zip.abc.partial"
    killed.mkdir(parents=True)
    (killed / "backup").touch()
    assert main(["backup", str(file)]) == 0
    older, fill, write = file.read_bytes(), backup._fill, zipfile.ZipFile.write

    def fill_badly(zipped, *more):
        fill(zipped, *more)
        if mishap == "a full disk":
            raise OSError(28, "No space left on device")
        zipped.fp.flush()
        os.pwrite(zipped.fp.fileno(), bytes(20), zipped.getinfo(backup.DATABASE).header_offset + 200)

    def write_while_training(*arguments):
        (workspace.folder / "dvc.lock").touch()
        write(*arguments)

    if mishap == "training":
        monkeypatch.setattr(zipfile.ZipFile, "write", write_while_training)
    elif mishap == "a damaged database":
        with closing(sqlite3.connect(".toolwear/toolwear.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            (page,) = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'models'").fetchone()
        with (workspace.folder / backup.DATABASE).open("r+b") as stored:
            os.pwrite(stored.fileno(), b"\xff" * 100, (page - 1) * 4096)
    else:
        monkeypatch.setattr(backup, "_fill", fill_badly)
    assert main(["backup", str(file)]) == 2
    assert files_in(file.parent) == {"plant.zip": older} and "was not written" in capsys.readouterr().err
    with workspace.store() as store:
        assert jobs.latest(store.database)["backup"].status == "failed"


def test_nothing_else_is_overwritten_and_a_damaged_file_restores_nothing(workspace, tmp_path, capsys):
    assert main(["backup", "data/Fräser/passes.csv"]) == 2
    file = tmp_path / "plant.zip"
    assert main(["backup", str(file)]) == 0
    assert restore(file, workspace.folder) == 2
    whole = file.read_bytes()
    for damaged in (whole[:-100], whole[:1000] + bytes(20) + whole[1020:], b"PK"):
        file.write_bytes(damaged)
        assert restore(file, tmp_path / "copy") == 2 and not any((tmp_path / "copy").iterdir())
    said = capsys.readouterr().err.splitlines()
    wanted = ["is no backup", "Wrote", "no empty folder", "is damaged", "is damaged", "is no backup"]
    assert all(words in line for words, line in zip(wanted, said, strict=True))


def test_a_backup_from_a_newer_toolwear_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as file:
        file.writestr(backup.MANIFEST, '{"format": 2}')
    with pytest.raises(InputError, match="newer toolwear"):
        backup.unpack(tmp_path / "newer.zip", tmp_path)


@pytest.mark.slow
def test_the_store_of_0_2_0_is_backed_up_as_it_is_and_restored_with_gaps(tmp_path):
    """A backup must not migrate it, since that version may still be serving."""
    plant, copy = rig.Plant(tmp_path / "plant", {}), emptied(rig.Plant(tmp_path / "copy", {}))
    with zipfile.ZipFile(Path(__file__).parent / "fixtures/corrected-store-2.zip") as fixture:
        fixture.extractall(plant.folder / ".toolwear")
    assert plant.run("backup", tmp_path / "plant.zip").returncode == 0
    with closing(sqlite3.connect(plant.folder / backup.DATABASE)) as database:
        assert database.execute("SELECT * FROM alembic_version").fetchall() == [("0002",)]
        running = {tool for (tool,) in database.execute("SELECT tool FROM edges WHERE running")}
    assert copy.run("restore", tmp_path / "plant.zip").returncode == 0
    with copy.serve() as server:
        actions = {each["tool"]: each["action"] for each in listed(server, "tools")}
    assert running and actions.keys() == running and set(actions.values()) <= {"inspect", "change_now"}
