"""The rules of each process, and who changed what and when."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa

from toolwear.errors import InputError
from toolwear.models.bundle import pack, untrained
from toolwear.passes import read_name
from toolwear.process import RULES, Process
from toolwear.process_file import Rules, process_from
from toolwear.store import Store, registry
from toolwear.store.database import Database
from toolwear.store.errors import UnknownProcessError
from toolwear.store.process_tables import processes, rule_changes
from toolwear.store.registry import FILE, UNASSIGNED, as_json, from_json
from toolwear.store.tables import passes
from toolwear.text.keys import validate
from toolwear.text.names import quoted

LONGEST_FILE_NAME = 240
"""A bundle's file is named after its process, and file systems allow 255 bytes."""

Changes = Mapping[str, Any]
"""Rules by name. None resets one. `operations` changes only the operations that it names, and None removes one."""


@dataclass(frozen=True)
class Change:
    """One entry in the history of a process."""

    at: float
    """Seconds since 1970."""
    by: str | None
    key: str | None
    before: Process | None
    """None for the change that made the process."""
    after: Process
    model: str | None
    """After a promotion or a rollback, the version that serves."""


def of_all(database: Database) -> dict[str, Process]:
    """Every process with its rules in force, removed ones too. No bundle is opened."""
    return {name: from_json(rules) for name, rules in database.rows(sa.select(*processes.c["name", "rules"]))}


def of_process(database: Database, name: str) -> Process:
    with database.reading() as connection:
        if rules := connection.scalar(sa.select(processes.c.rules).where(processes.c.name == name)):
            return from_json(rules)
    raise UnknownProcessError(f"There is no process called {name}. Choose the tool from the list.", "process")


def simulated(database: Database, names: Iterable[str]) -> set[str]:
    """The names of the simulated processes among these."""
    query = sa.select(processes.c.name, processes.c.rules).where(processes.c.name.in_(set(names)))
    return {row.name for row in database.rows(query) if json.loads(row.rules).get("simulated")}


def history(database: Database, name: str, last: int | None = None) -> list[Change]:
    """All changes of a process, or its `last` so many, oldest first."""
    query = sa.select(rule_changes).where(rule_changes.c.process == name).order_by(rule_changes.c.id.desc())
    return [_change(row) for row in reversed(database.rows(query.limit(last)))]


def histories(database: Database) -> dict[str, list[Change]]:
    """`history` of every process."""
    found: dict[str, list[Change]] = {}
    for row in database.rows(sa.select(rule_changes).order_by(rule_changes.c.id)):
        found.setdefault(row.process, []).append(_change(row))
    return found


def operations_seen(database: Database, name: str) -> set[str]:
    """The operations that the latest passes of a process name."""
    query = sa.select(passes.c.operation).filter_by(process=name).order_by(passes.c.received_at.desc()).limit(500)
    with database.reading() as connection:
        return set(filter(None, connection.scalars(query)))


def change(store: Store, name: str, changes: Changes, *, by: str | None = None, key: str | None = None) -> Process:
    """Change some rules of a process that is served. Returns it with the rules now in force."""
    registry.serving(store, name)
    with registry.changing(store.database) as connection:
        return write(connection, {name: changes}, by=by, key=key)[name]


def replace(store: Store, name: str, rules: Changes, *, by: str | None = None, key: str | None = None) -> bool:
    """Give a process these rules and no others. Returns whether that made it: a counted one, with no folder."""
    with registry.changing(store.database) as connection:
        old = _stored(connection, [name]).get(name)
        cleared = differences(old or Process(), Process())
        if isinstance(operations := rules.get("operations"), Mapping):
            rules = {**rules, "operations": cleared.get("operations", {}) | dict(operations)}
        write(connection, {name: {**cleared, **rules}}, by=by, key=key)
    return old is None


def write(
    connection: sa.Connection, changes: Mapping[str, Changes], *, by: str | None, key: str | None
) -> dict[str, Process]:
    """Change the rules of many processes within `registry.changing`. It makes new ones, and serves removed ones."""
    old = _stored(connection, changes)
    new = {name: changed(name, old.get(name, Process()), each) for name, each in changes.items()}
    if made := {name: process for name, process in new.items() if name not in old}:
        taken = {name.casefold(): name for name in connection.scalars(sa.select(processes.c.name))}
        for name in made:
            check_name(name, taken)
        registry.add_counted(connection, made, by=by, key=key)
    for name, before in old.items():
        _put(connection, name, before, new[name], by=by, key=key)
    return new


def apply_file(store: Store, name: str, process: Process) -> Process:
    """Apply a process.yaml, and return the process with the rules now in force.

    A rule is applied only if its value in the file has changed since the last time, so a change that was made in the
    server stands. A new process is served with no model, and one that was removed is served again.
    """
    if name == UNASSIGNED:
        raise InputError(f"{name} is the process of the tools that are not listed. Choose another --name.")
    last = registry.last_registered(store, name)
    if last is None or not registry.has_bundle(last):
        registry.register(store, name, pack(untrained(name, process)), serve=True, verdict="Added, not yet trained.")
    with registry.changing(store.database) as connection:
        row = connection.execute(sa.select(processes).where(processes.c.name == name)).one()
        before, applied = from_json(row.rules), from_json(row.file_rules) if row.file_rules else Process()
        changes = differences(applied, process)
        if "severe_above_um" in changes:  # The file may state a medium threshold that is a third of its old limit.
            changes["medium_above_um"] = process.medium_above_um
        after = changed(name, process.under_rules_of(before), changes)
        _put(connection, name, before, after, by=FILE, key=None)
        connection.execute(processes.update().where(processes.c.name == name).values(file_rules=as_json(process)))
    return after


def changed(name: str, process: Process, changes: Changes) -> Process:
    """The process after these changes, with every check of process.yaml."""
    where = f"The rules of {name}"
    if isinstance(operations := changes.get("operations"), Mapping):
        merged = {**process.operations, **operations}
        changes = {**changes, "operations": {operation: life for operation, life in merged.items() if life is not None}}
    validate(Rules, changes, lambda location: where)
    after = process_from({**vars(process), **stated(process), **changes}, where)
    if name == UNASSIGNED and differences(process, after):
        raise InputError(
            f"{name} holds cutters of every kind, so it takes no rules. Give each tool a life on its own page, or put "
            "it into a process in the tool list.",
            "process",
        )
    return after


def rules_of(process: Process) -> dict[str, Any]:
    return {rule: getattr(process, rule) for rule in RULES}


def stated(process: Process) -> dict[str, Any]:
    """The rules as one would write them. A medium threshold that only follows the limit is None."""
    follows = process.medium_above_um == process.limit_um / 3
    return rules_of(process) | {"shadow": process.shadow or None} | ({"medium_above_um": None} if follows else {})


def differences(before: Process, after: Process) -> dict[str, Any]:
    """The changes that turn the rules of one into those of the other."""
    found = {rule: value for rule, value in rules_of(after).items() if value != getattr(before, rule)}
    if "operations" in found:
        old, new = before.operations, after.operations
        found["operations"] = {name: new.get(name) for name in {**old, **new} if old.get(name) != new.get(name)}
    return found


def check_name(name: str, taken: dict[str, str]) -> None:
    """Refuse a name that a new process can't have. `taken` has the others by their folded case, and gains it."""
    if len(quote(read_name("process", name), safe="")) > LONGEST_FILE_NAME:
        raise InputError(f"{quoted(name)} is too long for the name of a process. Give a shorter one.", "process")
    other = UNASSIGNED if name.casefold() == UNASSIGNED else taken.setdefault(name.casefold(), name)
    if other != name:
        raise InputError(
            f"{name} differs from the process {other} only in case. Write {other}, or a new name.", "process"
        )


def _stored(connection: sa.Connection, names: Iterable[str]) -> dict[str, Process]:
    query = sa.select(processes.c.name, processes.c.rules).where(processes.c.name.in_(list(names)))
    return {name: from_json(rules) for name, rules in connection.execute(query)}


def _put(
    connection: sa.Connection, name: str, before: Process, after: Process, *, by: str | None, key: str | None
) -> None:
    # The stored text stays unless something changed, since new text has every running edge assessed anew.
    values = {} if after == before else {"rules": as_json(after)}
    connection.execute(processes.update().where(processes.c.name == name).values(removed=False, **values))
    if differences(before, after):
        registry.note_change(connection, name, as_json(before), values["rules"], by=by, key=key)


def _change(row: sa.Row) -> Change:
    before = from_json(row.before) if row.before else None
    return Change(row.changed_at, row.changed_by, row.key, before, from_json(row.after), row.model)
