"""A folder where a recorder drops files. Each is read once it has stopped changing, and only what is new of it."""

import fnmatch
import logging
import os
import re
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import xxhash
from natsort import natsort_key

from toolwear.collect.items import Item, Items, called, choose_items
from toolwear.collect.machines import Batch, Machine
from toolwear.collect.recordings import Recording, is_text, naming, read_recording
from toolwear.collect.values import ENDED, LOST, Value
from toolwear.errors import InputError

_FINISHED_AFTER_SETTLINGS = 5
"""A recorder may only have paused. A file is taken for finished when the next appears, or after so many settlings."""
_COPIED_TOGETHER_NS = 10**10
"""Files that all came within this time were copied, and their names give their order better than their times do."""
_REWRITTEN_HEAD_BYTES = 4096
"""A binary file's header is written again as the file grows."""
_NO_RECORDING = re.compile(r"(?i)[.~].*|.*(~|\.(tmp|temp|part|partial|filepart|crdownload|lock|tdms_index|md|ini|db))")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class File:
    """The mark of a file. Its name is its path within the folder."""

    name: str
    size: int
    modified_ns: int
    inode: int
    digest: str = ""
    rows: int = 0
    """How many have been read."""
    origin_us: int = 0
    """What is added to its times, if they are no dates."""

    def is_unchanged(self, other: "File | None") -> bool:
        return other is not None and (self.size, self.modified_ns) == (other.size, other.modified_ns)


class Folder:
    def __init__(self, machine: Machine, marks: dict[str, Any]) -> None:
        self.machine, self.path = machine, Path(machine.address)
        self.done = {
            name.removeprefix("file:"): File(**mark) for name, mark in marks.items() if name.startswith("file:")
        }
        self.offered = {name: Item(name, is_number=number) for name, number in marks.get("offered", {}).items()}
        self.items = Items(**marks["items"]) if "items" in marks else None
        self.last: dict[str, Any] = marks.get("last", {})
        """Of the file that was read last: its name, whether it is dated, and whether it has yet to be ended."""
        self.waiting: dict[str, tuple[File, float]] = {}
        """Each file that is new or has changed, and since when it has been as it is."""
        self.read_at = time.monotonic()

    def poll(self) -> Iterator[Batch]:
        self._look()
        files = _in_order([file for file, _ in self.waiting.values()])
        for at, file in enumerate(files):
            # Times that are no dates can't go on in another file.
            if self.last.get("open") and not self.last["dated"] and self.last["name"] != file.name:
                yield self._end()
            quiet_s = time.monotonic() - self.waiting[file.name][1]
            finished = at + 1 < len(files) or quiet_s >= _FINISHED_AFTER_SETTLINGS * self.machine.settle_s
            batch = self._take(file, finished) if quiet_s >= self.machine.settle_s else None
            if batch is None:
                break  # Later files wait for it.
            del self.waiting[file.name]
            self.read_at = time.monotonic()
            yield batch
        quiet = time.monotonic() - self.read_at >= (_FINISHED_AFTER_SETTLINGS - 1) * self.machine.settle_s
        if self.last.get("open") and quiet and not self.waiting:
            yield self._end()
        yield Batch(self.items, caught_up=not self.waiting and not self.last.get("open"))

    def _look(self) -> None:
        present = {file.name: file for file in _files(self.path, self.machine.files)}
        gone = {(file.inode, file.size, file.modified_ns) for file in self.done.values() if file.name not in present}
        waiting = {}
        for name, file in present.items():
            renamed = file.inode and (file.inode, file.size, file.modified_ns) in gone
            if file.size and not renamed and not file.is_unchanged(self.done.get(name)):
                before, since = self.waiting.get(name, (None, 0.0))
                waiting[name] = file, since if file.is_unchanged(before) else time.monotonic()
        self.waiting = waiting

    def _take(self, file: File, finished: bool) -> Batch | None:
        """None if the file may still be being written."""
        path = self.path / file.name
        try:
            with naming(path):
                recording = read_recording(path, self.machine.choice, self.machine.rate_hz)
                data = path.read_bytes()
                ends_within_line = is_text(data) and not data.rstrip(b"\0 ").endswith((b"\n", b"\r", b"}"))
                if not file.is_unchanged(_file(path, file.name)) or (ends_within_line and not finished):
                    return None
                return self._batch(file, data, recording)
        except (InputError, OSError) as error:
            return self._skip(file, error) if finished else None

    def _batch(self, file: File, data: bytes, recording: Recording) -> Batch:
        items = recording.choose(self.machine.choice) if recording.sampled else self._choose(recording)
        before = self.done.get(file.name)
        grown = before if before and before.rows and before.digest == _digest(data[: before.size]) else None
        values = list(recording.values(items, grown.rows if grown else 0))
        origin_us = 0
        if not recording.dated:
            span_us = max((value.time_us or 0 for value in values), default=0)
            origin_us = grown.origin_us if grown else file.modified_ns // 1000 - span_us
            values = [each._replace(time_us=origin_us + (each.time_us or 0)) for each in values]
            if self.last.get("open") and not grown:
                values.insert(0, Value(None, ENDED))
        self.items = items
        self.done[file.name] = replace(file, digest=_digest(data), rows=recording.rows, origin_us=origin_us)
        # A log's next file goes on where this one stops. A signal file is a recording of its own.
        self.last = {"name": file.name, "dated": recording.dated, "open": recording.sampled or not recording.dated}
        marks = {
            f"file:{file.name}": asdict(self.done[file.name]),
            "last": self.last,
            "items": asdict(items),
            "offered": {name: item.is_number for name, item in self.offered.items()},
        }
        return Batch(items, values, marks, caught_up=False, label=self._label())

    def _choose(self, recording: Recording) -> Items:
        """A log holds only the items that changed meanwhile, so they are chosen among all that any file has had."""
        self.offered |= {
            item.name: item for item in recording.offered if item.is_number or item.name not in self.offered
        }
        offered = list(self.offered.values())
        unseen = [name for name in self.machine.choice.names if not called(name, offered)]
        if unseen:
            log.warning("%s: no file has had %s so far.", self.machine.name, ", ".join(unseen))
        return choose_items([*offered, *map(Item, unseen)], self.machine.choice)

    def _skip(self, file: File, error: Exception) -> Batch:
        """Until some file has been read the settings may be at fault, so then it is tried again after a restart."""
        log.warning("%s: a file is left out. %s", self.machine.name, error)
        self.done[file.name] = file
        if not self.last:
            return Batch(None, caught_up=False)
        is_recording = Path(file.name).suffix.lower() == Path(self.last["name"]).suffix.lower()
        marks = {f"file:{file.name}": asdict(self.done[file.name])}
        return Batch(self.items, [Value(None, LOST)] if is_recording else [], marks, False, self._label())

    def _end(self) -> Batch:
        self.last = self.last | {"open": False}
        return Batch(self.items, [Value(None, ENDED)], {"last": self.last}, caught_up=False, label=self._label())

    def _label(self) -> str:
        return "" if self.last["dated"] else xxhash.xxh32_hexdigest(os.fsencode(self.last["name"]))


def batches(machine: Machine, marks: dict[str, Any]) -> Iterator[Batch]:
    folder = Folder(machine, marks)
    while True:
        began = time.thread_time()
        yield from folder.poll()
        # Listing a folder that is never cleared out should not take the core from other machines.
        time.sleep(max(machine.poll_s, 0 if folder.waiting else min(10 * (time.thread_time() - began), 10)))


def _files(folder: Path, pattern: str, within: str = "") -> Iterator[File]:
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        if within:  # A subfolder may be moved away while it is listed.
            return
        raise InputError(f"{error.strerror}. Check the folder, and that its drive is mounted.") from None
    for entry in entries:
        if _NO_RECORDING.fullmatch(entry.name):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from _files(Path(entry.path), pattern, f"{within}{entry.name}/")
        elif entry.is_file() and fnmatch.fnmatch(entry.name.lower(), pattern.lower()):
            yield from filter(None, [_file(entry, within + entry.name)])


def _file(path: Path | os.DirEntry[str], name: str) -> File | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return File(name, status.st_size, status.st_mtime_ns, status.st_ino)


def _in_order(files: list[File]) -> list[File]:
    times_ns = [file.modified_ns for file in files]
    together = max(times_ns, default=0) - min(times_ns, default=0) < _COPIED_TOGETHER_NS
    return sorted(files, key=lambda file: (0 if together else file.modified_ns, natsort_key(file.name)))


def _digest(data: bytes) -> str:
    return xxhash.xxh3_64_hexdigest(data if is_text(data) else data[min(_REWRITTEN_HEAD_BYTES, len(data) // 2) :])
