import errno
import gzip
import itertools
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from tests.collect.shop import Reader, cuts_of, found_in, log_of, shift
from toolwear.collect.following import Follower
from toolwear.collect.machines_file import machine_from
from toolwear.collect.sources.folder import Folder
from toolwear.collect.values import LOST, Missed

SHIFT = shift(4, {"3": 3})
PART = "time [s],tool,cutting,power\n" + "".join(f"{n / 10},{1 + n // 100},1,{n % 7}\n" for n in range(300))


@pytest.fixture
def folder(tmp_path):
    with Reader(machine_from("lathe", {"folder": ".", "settle_s": "0.03"}, tmp_path)) as reader:
        yield reader


def test_a_log_in_many_files_gives_what_split_gives_across_restarts(folder, tmp_path):
    for number, first in enumerate(range(0, len(SHIFT), 60)):
        (tmp_path / f"lathe {number}.log").write_text(log_of(SHIFT[first : first + 60]))
        if number % 6 == 0:
            folder.catch_up()
            folder.disconnect()
    assert folder.catch_up() == found_in(SHIFT)


def test_a_log_that_grows_is_read_on_from_where_it_stopped(folder, tmp_path):
    for first in range(0, len(SHIFT), 250):
        with (tmp_path / "lathe.log").open("a") as file:
            file.write(log_of(SHIFT[first : first + 250]))
        folder.catch_up()
        folder.disconnect()
    assert folder.findings == found_in(SHIFT)


@pytest.mark.parametrize("written", [PART.index("15.0,"), PART.index("15.0,") + 3])
def test_a_file_whose_writer_pauses_gives_no_pass_that_is_cut_short(written, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("toolwear.collect.sources.folder._FINISHED_AFTER_SETTLINGS", 1e6)
    (tmp_path / "part 1.csv").write_text(PART[:written])
    for _ in range(8):
        folder.step()
    (tmp_path / "part 1.csv").write_text(PART)
    (tmp_path / "part 2.csv").write_text(PART)
    passes = [(each.tool, each.cut_s) for each in folder.until_passes(5)]
    assert passes == [("1", 10), ("2", 10), ("3", 10), ("1", 10), ("2", 10)]


def test_a_file_that_is_renamed_or_touched_is_not_read_again_and_one_that_is_replaced_is(folder, tmp_path):
    (path := tmp_path / "part.csv").write_text(PART)
    (tmp_path / "next.csv.tmp").write_text(PART)
    folder.catch_up()
    os.utime(path)
    assert len(folder.catch_up()) == 3
    path.write_text(PART.replace(",1,6", ",1,8"))
    assert len(folder.catch_up()) == 6
    (tmp_path / "done").mkdir()
    path.rename(tmp_path / "done" / "part.csv")
    assert len(folder.catch_up()) == 6


@pytest.mark.parametrize("damaged", ["4.npz", "4.npz.gz"])
def test_a_damaged_recording_is_a_gap_and_another_kind_of_file_is_not(damaged, folder, tmp_path):
    columns = {"time [s]": np.arange(300) / 10, "tool": np.repeat([1, 2, 3], 100), "power": np.arange(300.0) % 7}
    np.savez(tmp_path / "1.npz", **columns)
    (tmp_path / "2 notes.txt").write_text("Ask about the coolant.\n")
    np.savez(tmp_path / "3.npz", **columns)
    assert len(folder.catch_up()) == len(cuts_of(folder.findings)) == 6
    (tmp_path / damaged).write_bytes((tmp_path / "1.npz").read_bytes()[:900])
    np.savez(tmp_path / "5.npz", **columns)
    assert [type(each) for each in folder.catch_up()[6:]].count(Missed) == 3
    assert len(cuts_of(folder.findings)) == 9


@pytest.mark.parametrize(
    ("name", "code", "status"),
    [("night", errno.EACCES, "not_counting"), ("moved", errno.ENOENT, "ok"), ("lost+found", errno.EACCES, "ok")],
)
def test_a_subfolder_that_cant_be_read_is_reported_until_it_can(name, code, status, folder, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    (tmp_path / "1.csv").write_text(PART)
    follower, scandir = Follower(folder.machine, queue=None), os.scandir

    def refuse(path):  # The tests may run as root, whom no file mode stops.
        if Path(path).name == name:
            raise OSError(code, os.strerror(code))
        return scandir(path)

    def report():
        follower._take(folder.state, folder.step())
        return follower.report(refusal=None)

    with monkeypatch.context() as patched:
        patched.setattr(os, "scandir", refuse)
        assert len(folder.catch_up()) == 3
        assert report()["status"] == status
        assert status == "ok" or "night/ (Permission denied)" in report()["detail"]
    assert report()["status"] == "ok"


def rename(live, turn):
    live.rename(live.with_name(f"old{turn}.txt"))


def renumber(live, turn):
    for number in range(turn, 0, -1):
        live.with_name(f"{live.name}.{number}").rename(live.with_name(f"{live.name}.{number + 1}"))
    live.rename(live.with_name(f"{live.name}.1"))


def copy_and_empty(live, turn):
    shutil.copyfile(live, live.with_name(f"old{turn}.txt"))
    live.write_text("")


def pack(live, turn):
    live.with_name(f"old{turn}.txt.gz").write_bytes(gzip.compress(live.read_bytes()))
    live.unlink()


def pack_a_turn_later(live, turn):
    if turn:
        pack(live.with_name(f"old{turn - 1}.txt"), turn - 1)
    rename(live, turn)


@pytest.mark.parametrize("rotate", [rename, renumber, copy_and_empty, pack, pack_a_turn_later])
@pytest.mark.parametrize(("unread", "restarts"), [(0, False), (70, True)])
def test_a_log_that_is_rotated_is_read_whole_and_once(rotate, unread, restarts, folder, tmp_path):
    live = tmp_path / "cur.txt"
    for turn, first in enumerate(range(0, len(SHIFT), 180)):
        lines = log_of(SHIFT[first : first + 180]).splitlines(keepends=True)
        live.write_text("".join(lines[: len(lines) - unread]))
        folder.catch_up()
        if restarts:
            folder.disconnect()
        if unread:
            live.write_text("".join(lines))
        rotate(live, turn)
    assert folder.catch_up() == found_in(SHIFT)


def test_a_file_with_no_dates_is_not_read_again_when_its_name_goes_to_the_next(folder, tmp_path):
    for turn in range(3):
        (live := tmp_path / "cur.txt").write_text(PART.replace(",1,6", f",1,{turn}"))
        folder.catch_up()
        rename(live, turn)
    folder.disconnect()
    assert len(folder.catch_up()) == 9


@pytest.mark.parametrize(("remove", "is_lost"), [(rename, False), (lambda path, _: path.unlink(), True)])
def test_a_file_that_goes_just_before_its_turn_is_lost_unless_it_was_renamed(remove, is_lost, tmp_path, monkeypatch):
    monkeypatch.setattr(
        "toolwear.collect.sources.folder.time", SimpleNamespace(monotonic=itertools.count(0, 100).__next__)
    )
    (tmp_path / "1.txt").write_text(log_of(SHIFT[:200]))
    (tmp_path / "2.txt").write_text(log_of(SHIFT[200:]))
    batches = Folder(machine_from("lathe", {"folder": "."}, tmp_path), {}).poll()
    assert next(batches).values
    remove(tmp_path / "2.txt", 0)
    assert [value.item for batch in batches for value in batch.values] == [LOST] * is_lost
