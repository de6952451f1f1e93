"""The collector's file: what waits for the server, and where each machine is to go on from.

Both change in one transaction. So after a crash a value is either read again or already in the queue, and never both.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from toolwear.collect.cutting.state import MachineState
from toolwear.errors import InputError

_FORMAT = 2
_WAIT_FOR_LOCK_S = 2
_TABLES = """
create table if not exists machines (name text primary key, state blob not null);
create table if not exists marks (machine text, name text, mark text not null, primary key (machine, name));
create table if not exists queue (
    position integer primary key autoincrement, queued_at real not null,
    machine text not null, number text not null, process text not null, tool text not null, kind text not null,
    body text not null
);
create table if not exists posted (tool text primary key, process text not null);
create table if not exists distrusted (machine text primary key);
"""
_FROM_FORMAT_1 = "replace into posted select tool, process from queue;"


@dataclass(frozen=True)
class Queued:
    machine: str
    number: str
    """The tool number."""
    process: str
    """Empty where the server's tool list decides."""
    tool: str
    kind: str
    """pass, change, gap or count. A new tool has first_seen, and then first_count, earlier_use or assumed_new."""
    body: Mapping[str, Any]


class Queue:
    """Threads may share it. A second collector can't open it."""

    def __init__(self, path: Path) -> None:
        self.filled = threading.Event()
        self._lock = threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=_WAIT_FOR_LOCK_S, check_same_thread=False)
            # The system drops this lock when a process dies, so none is ever stale.
            self._db.executescript("pragma locking_mode = exclusive; pragma journal_mode = wal")
            if (found := self._db.execute("pragma user_version").fetchone()[0]) > _FORMAT:
                raise InputError(f"{path} is from a newer toolwear. Upgrade this one.")
            self._db.executescript(f"{_TABLES} {_FROM_FORMAT_1 * (found == 1)} pragma user_version = {_FORMAT}")
        except (OSError, sqlite3.Error) as error:
            if "locked" in str(error):
                raise InputError(f"Another collector is using {path}. Stop it: one follows all the machines.") from None
            raise InputError(f"The queue {path} can't be opened ({error}). Name a local folder with --state.") from None

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def load(self, machine: str) -> tuple[MachineState, dict[str, Any]]:
        stored = self._run("select state from machines where name = ?", machine)
        marks = self._run("select name, mark from marks where machine = ?", machine)
        state = msgspec.msgpack.decode(stored[0][0], type=MachineState) if stored else MachineState()
        return state, {json.loads(name): json.loads(mark) for name, mark in marks}

    def save(self, machine: str, state: MachineState, marks: Mapping[str, Any], messages: Iterable[Queued]) -> None:
        rows = [
            (time.time(), each.machine, each.number, each.process, each.tool, each.kind, json.dumps(each.body))
            for each in messages
        ]
        marked = [(machine, json.dumps(name), json.dumps(mark)) for name, mark in marks.items()]
        packed = msgspec.msgpack.encode(state)
        with self._lock:
            # Only a message must outlast a power cut. Where a state alone is lost, its values are read again.
            self._db.execute(f"pragma synchronous = {'full' if rows else 'normal'}")
            with self._db:
                self._db.execute("replace into machines values (?, ?)", [machine, packed])
                self._db.executemany("replace into marks values (?, ?, ?)", marked)
                self._db.executemany("insert into queue values (null, ?, ?, ?, ?, ?, ?, ?)", rows)
        if rows:
            self.filled.set()

    def after(self, position: int, most: int = 200) -> dict[int, Queued]:
        """The oldest messages after this one, by position."""
        query = "select position, machine, number, process, tool, kind, body from queue where position > ? order by 1"
        rows = self._run(f"{query} limit ?", position, most)
        return {
            at: Queued(machine, number, process, tool, kind, json.loads(body))
            for at, machine, number, process, tool, kind, body in rows
        }

    def remove(self, position: int) -> None:
        """If this is lost the message is posted again, and the server knows it by its id."""
        with self._lock:
            self._db.execute("pragma synchronous = normal")
            with self._db:
                self._db.execute("delete from queue where position = ?", [position])

    def posted_process(self, tool: str) -> str | None:
        """The process under which the tool was last posted. None if this file knows of no posting."""
        return next(iter(self._run("select process from posted where tool = ?", tool)), [None])[0]

    def note_posted(self, tool: str, process: str) -> None:
        self._run("replace into posted values (?, ?)", tool, process)

    def note_machines(self, names: Collection[str]) -> None:
        """A machine that comes as another goes may be that one under a new name."""
        known = {name for (name,) in self._run("select name from machines")}
        for name in set(names) - known if known.difference(names) else ():
            self.distrust(name)

    def distrust(self, machine: str) -> None:
        """The machine has cut before its tools were first seen, so `assume_new` no longer holds for it."""
        self._run("replace into distrusted values (?)", machine)

    def is_distrusted(self, machine: str) -> bool:
        return bool(self._run("select 1 from distrusted where machine = ?", machine))

    def backlog(self) -> dict[str, tuple[int, float]]:
        """For each machine with messages, their count and when the oldest was queued."""
        to_be_sent = "kind not in ('first_seen', 'assumed_new')"
        rows = self._run(f"select machine, count(*), min(queued_at) from queue where {to_be_sent} group by 1")
        return {machine: (count, queued_at) for machine, count, queued_at in rows}

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._db:
            return self._db.execute(statement, values).fetchall()
