"""A folder where a recorder drops files. Each is read once it has stopped changing, and only what is new of it."""

import fnmatch
import logging
import os
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import xxhash
from natsort import natsort_key

from toolwear.collect.controls.items import Item, Items, choose_items, items_named
from toolwear.collect.machines import Batch, Machine
from toolwear.collect.recordings.logs import unpacked
from toolwear.collect.recordings.reading import read_recording
from toolwear.collect.recordings.recording import MachineRecording, is_text, naming
from toolwear.collect.sources.files_read import File, FilesRead, digest_of
from toolwear.collect.values import ENDED, LOST, Value
from toolwear.errors import InputError
from toolwear.text.names import listing

_FINISHED_AFTER_SETTLINGS = 5
"""A recorder may only have paused. A file is taken for finished when the next appears, or after so many settlings."""
_COPIED_TOGETHER_NS = 10**10
"""Files that all came within this time were copied, and their names give their order better than their times do."""
_NO_RECORDING = re.compile(
    r"(?i)[.~].*|.*(~|\.(tmp|temp|part|partial|filepart|crdownload|lock|tdms_index|md|ini|db))"
    r"|lost\+found|System Volume Information|\$RECYCLE\.BIN"
)
"""Hidden and unfinished files, and the folders that a system keeps to itself at the top of a drive."""
_UNREADABLE = "Files in {} can't be read, and are not counted. Give the collector access, or move that subfolder away."

log = logging.getLogger(__name__)


class Folder:
    def __init__(self, machine: Machine, marks: dict[str, Any]) -> None:
        self.machine, self.path = machine, Path(machine.address)
        self.files_read = FilesRead(marks)
        self.offered = {name: Item(name, is_number=number) for name, number in marks.get("offered", {}).items()}
        self.items = msgspec.convert(marks["items"], Items) if "items" in marks else None
        self.last: dict[str, Any] = marks.get("last", {})
        """Of the file that was read last: its name, whether it is dated, and whether it has yet to be ended."""
        self.waiting: dict[str, tuple[File, float]] = {}
        """Each file that is new or has changed, and since when it has been as it is."""
        self.read_at = time.monotonic()
        self.problem: str | None = None
        """That some subfolders can't be read."""

    def poll(self) -> Iterator[Batch]:
        self._find_waiting_files()
        for batch in self._read_waiting_files():
            yield replace(batch, problem=batch.problem or self.problem)

    def _read_waiting_files(self) -> Iterator[Batch]:
        files = self._in_order()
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

    def _find_waiting_files(self) -> None:
        waiting, unreadable = {}, list[str]()
        for file in _files(self.path, self.machine.files, unreadable):
            if file.size and not self.files_read.has(file):
                before, since = self.waiting.get(file.name, (None, 0.0))
                waiting[file.name] = file, since if file.is_unchanged(before) else time.monotonic()
        problem = _UNREADABLE.format(listing(sorted(unreadable), 3)) if unreadable else None
        if problem and problem != self.problem:
            log.warning("%s: %s", self.machine.name, problem)
        self.waiting, self.problem = waiting, problem

    def _in_order(self) -> list[File]:
        """The waiting files. Of those that came together, one that began anew under an old name is the latest."""
        files = [file for file, _ in self.waiting.values()]
        if len(files) < 2:
            return files
        times_ns = [file.modified_ns for file in files]
        together = max(times_ns) - min(times_ns) < _COPIED_TOGETHER_NS

        def place(file: File) -> tuple[Any, ...]:
            restarted_ns = file.modified_ns if self._was_restarted(file) else 0
            return 0 if together else file.modified_ns, restarted_ns, natsort_key(file.name)

        return sorted(files, key=place)

    def _was_restarted(self, file: File) -> bool:
        if not self.files_read.has_name(file.name):
            return False
        try:
            return not self.files_read.beginning_of(file, unpacked(self.path / file.name))
        except InputError:
            return False

    def _take(self, file: File, finished: bool) -> Batch | None:
        """What is new in a file. None if it may still be being written."""
        path = self.path / file.name
        try:
            with naming(path):
                content = unpacked(path)
                beginning = self.files_read.beginning_of(file, content)
                if beginning and beginning.content_bytes == len(content):
                    return self._note_copy(file, beginning) if file.is_unchanged(_file(path, file.name)) else None
                recording = read_recording(path, self.machine.choice, self.machine.rate_hz)
                ends_within_line = is_text(content) and not content.rstrip(b"\0 ").endswith((b"\n", b"\r", b"}"))
                if not file.is_unchanged(_file(path, file.name)) or (ends_within_line and not finished):
                    return None
                file = replace(file, content_bytes=len(content), digest=digest_of(content))
                return self._batch(file, recording, beginning)
        except (InputError, OSError) as error:
            return self._skip(file, error) if finished and not self._was_rotated(file) else None

    def _was_rotated(self, file: File) -> bool:
        """Whether it has changed or got another name since the folder was listed. Then it is not damaged or lost."""
        if now := _file(self.path / file.name, file.name):
            return not file.is_unchanged(now)
        return any(file.is_unchanged(each) for each in _files(self.path, self.machine.files, []))

    def _note_copy(self, file: File, original: File) -> Batch:
        """Notes a file that holds just what has been read."""
        copy = replace(original, name=file.name, size=file.size, modified_ns=file.modified_ns, inode=file.inode)
        return Batch(self.items, marks=self.files_read.note(copy, original), caught_up=False)

    def _batch(self, file: File, recording: MachineRecording, beginning: File | None) -> Batch:
        items = recording.choose(self.machine.choice) if recording.sampled else self._choose(recording)
        values = list(recording.values(items, beginning.rows if beginning else 0))
        origin_us = 0
        if not recording.dated:
            span_us = max((value.time_us or 0 for value in values), default=0)
            origin_us = beginning.origin_us if beginning else file.modified_ns // 1000 - span_us
            values = [each._replace(time_us=origin_us + (each.time_us or 0)) for each in values]
            if self.last.get("open") and not beginning:
                values.insert(0, Value(None, ENDED))
        self.items = items
        read = replace(file, rows=recording.rows, dated=recording.dated, origin_us=origin_us)
        # A log's next file goes on where this one stops. A signal file is a recording of its own.
        self.last = {"name": file.name, "dated": recording.dated, "open": recording.sampled or not recording.dated}
        marks = self.files_read.note(read, beginning) | {
            "last": self.last,
            "items": msgspec.to_builtins(items),
            "offered": {name: item.is_number for name, item in self.offered.items()},
        }
        return Batch(items, values, marks, caught_up=False, label=self._label())

    def _choose(self, recording: MachineRecording) -> Items:
        """A log holds only the items that changed meanwhile, so they are chosen among all that any file has had."""
        self.offered |= {
            item.name: item for item in recording.offered if item.is_number or item.name not in self.offered
        }
        offered = list(self.offered.values())
        unseen = [name for name in self.machine.choice.names if not items_named(name, offered)]
        if unseen:
            log.warning("%s: no file has had %s so far.", self.machine.name, ", ".join(unseen))
        return choose_items([*offered, *map(Item, unseen)], self.machine.choice)

    def _skip(self, file: File, error: Exception) -> Batch:
        """Until some file has been read the settings may be at fault, so then it is tried again after a restart."""
        log.warning("%s: a file is left out. %s", self.machine.name, error)
        marks = self.files_read.note(file)
        if not self.last:
            return Batch(None, caught_up=False, problem=str(error))
        is_recording = _kind_of(file.name) == _kind_of(self.last["name"])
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


def _kind_of(name: str) -> str:
    return Path(name.lower().removesuffix(".gz")).suffix


def _files(folder: Path, pattern: str, unreadable: list[str], within: str = "") -> Iterator[File]:
    """The recordings in a folder and its subfolders. Adds to `unreadable` each subfolder that can't be looked into."""
    try:
        for entry in list(os.scandir(folder)):
            if _NO_RECORDING.fullmatch(entry.name):
                continue
            if entry.is_dir(follow_symlinks=False):
                yield from _files(Path(entry.path), pattern, unreadable, f"{within}{entry.name}/")
            elif entry.is_file() and fnmatch.fnmatch(entry.name.lower(), pattern.lower()):
                yield from filter(None, [_file(entry, within + entry.name)])
    except OSError as error:
        if not within:
            raise InputError(f"{error.strerror}. Check the folder, and that its drive is mounted.") from None
        if not isinstance(error, FileNotFoundError):  # A subfolder may be moved away while it is listed.
            unreadable.append(f"{within} ({error.strerror})")


def _file(path: Path | os.DirEntry[str], name: str) -> File | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return File(name, status.st_size, status.st_mtime_ns, status.st_ino)
