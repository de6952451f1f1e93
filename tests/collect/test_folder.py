import os

import numpy as np
import pytest

from tests.collect.shop import Reader, cuts_of, found_in, log_of, shift
from toolwear.collect.machines import machine_from
from toolwear.collect.values import Missed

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
    monkeypatch.setattr("toolwear.collect.folder._FINISHED_AFTER_SETTLINGS", 1e6)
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


def test_a_damaged_recording_is_a_gap_and_another_kind_of_file_is_not(folder, tmp_path):
    columns = {"time [s]": np.arange(300) / 10, "tool": np.repeat([1, 2, 3], 100), "power": np.arange(300.0) % 7}
    np.savez(tmp_path / "1.npz", **columns)
    (tmp_path / "2 notes.txt").write_text("Ask about the coolant.\n")
    np.savez(tmp_path / "3.npz", **columns)
    assert len(folder.catch_up()) == len(cuts_of(folder.findings)) == 6
    (tmp_path / "4.npz").write_bytes((tmp_path / "1.npz").read_bytes()[:900])
    np.savez(tmp_path / "5.npz", **columns)
    assert [type(each) for each in folder.catch_up()[6:]].count(Missed) == 3
    assert len(cuts_of(folder.findings)) == 9
