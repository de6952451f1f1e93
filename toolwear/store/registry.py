"""The processes, and which model serves each. Bundles lie in the archive, named by their content."""

import dataclasses
import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote
from weakref import WeakKeyDictionary

import sqlalchemy as sa
import xxhash

from toolwear.errors import BundleError, InputError
from toolwear.models.bundle import pack, untrained
from toolwear.models.model import Model, open_model, version_of
from toolwear.process import Process
from toolwear.process_file import process_from
from toolwear.store import Store, prepared
from toolwear.store.archive import Archive
from toolwear.store.database import Database
from toolwear.store.errors import UnknownProcessError
from toolwear.store.process_tables import models, processes, registry_revision, rule_changes
from toolwear.text.names import listing

UNASSIGNED = "unassigned"
"""The process of the tools that the tool list doesn't name. It has no rules, and is made when it is first asked for."""
COUNTED = "counted"
"""Ends the version of a process that was made in the server. That first model has nothing to store: no bundle."""
FILE = "process.yaml"
"""Stands in the history for the person who changed the file."""

_PROCESS = prepared.Query(
    sa.select(*processes.c["name", "serving", "last_registered", "rules", "removed"]).where(
        processes.c.name == sa.bindparam("name")
    )
)
_REVISION = prepared.Query(sa.select(registry_revision))
_RAISE_REVISION = registry_revision.update().values(revision=registry_revision.c.revision + 1)
_ADD_PROCESS, _ADD_MODEL, _ADD_CHANGE = processes.insert(), models.insert(), rule_changes.insert()
_SERVED = sa.not_(processes.c.removed)
_ALL_SERVING: WeakKeyDictionary[sa.Engine, tuple[int, dict[str, "Edition"]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Version:
    version: str
    process: str
    serving: bool
    registered_at: float
    tools: int
    mae_um: float | None
    data_hash: str
    verdict: str


@dataclass(frozen=True)
class Edition:
    """All that an answer depends on besides the edge: a model version, and the process's current rules as JSON."""

    version: str
    rules: str

    @property
    def process(self) -> str:
        return self.version.rpartition(":")[0]

    @property
    def has_bundle(self) -> bool:
        return has_bundle(self.version)

    @cached_property
    def todays_process(self) -> Process:
        return from_json(self.rules)

    @cached_property
    def label(self) -> str:
        return f"{self.version}+{xxhash.xxh3_64_hexdigest(self.rules.encode())}"


def register(store: Store, name: str, bundle: bytes, *, serve: bool = False, verdict: str = "") -> str:
    """Keep a bundle, and serve it if asked or if it is the process's first. Returns its version.

    Registering the same bundle as last time changes nothing, so that a rollback or a promotion by hand stands.
    """
    model = open_model(bundle)
    version = model.version
    archive_bundle(store.archive, model.bundle.name, bundle)
    with changing(store.database) as connection:
        known = _PROCESS.first(connection, {"name": name})
        if known and known.last_registered == version:
            return version
        if known:
            connection.execute(processes.update().where(processes.c.name == name).values(last_registered=version))
        else:
            rules = as_json(model.process)
            first = {"name": name, "serving": version, "last_registered": version, "rules": rules, "file_rules": rules}
            connection.execute(processes.insert(), first)
            note_change(connection, name, None, rules, by=FILE)
        if not connection.execute(models.update().where(models.c.version == version).values(verdict=verdict)).rowcount:
            facts = {
                "tools": len(model.bundle.tools),
                "mae_um": (model.bundle.metrics.get("served") or {}).get("mae_um"),
                "data_hash": model.bundle.data_hash,
            }
            row = {"version": version, "process": name, "registered_at": time.time(), "verdict": verdict}
            connection.execute(models.insert(), row | facts)
        if serve or not known:
            _serve(connection, name, version)
    return version


def add_counted(connection: sa.Connection, new: Mapping[str, Process], *, by: str | None, key: str | None) -> None:
    """Make processes that have no folder and no bundle. `connection` is one of `changing`."""
    for name, process in new.items():
        version, rules = f"{name}:{COUNTED}", as_json(process)
        row = {"name": name, "serving": version, "last_registered": version, "rules": rules}
        prepared.write(connection, _ADD_PROCESS, row)
        facts = {"promotion": 1, "tools": 0, "data_hash": "", "verdict": "Counted, not yet trained."}
        prepared.write(
            connection, _ADD_MODEL, {"version": version, "process": name, "registered_at": time.time()} | facts
        )
        note_change(connection, name, None, rules, by=by, key=key)


@contextmanager
def changing(database: Database) -> Iterator[sa.Connection]:
    """The transaction of every change to a process. They take turns, also across gateways, so none undoes another."""
    with database.writing() as connection:
        raise_revision(connection)
        yield connection


def raise_revision(connection: sa.Connection) -> None:
    """Tell every gateway to read the processes anew, and to look for edges that are outdated."""
    prepared.write(connection, _RAISE_REVISION, {})


def note_change(
    connection: sa.Connection,
    name: str,
    before: str | None,
    after: str,
    *,
    by: str | None,
    key: str | None = None,
    model: str | None = None,
) -> None:
    """Add to the history of a process. `before` and `after` are its rules as JSON."""
    row = {"process": name, "changed_at": time.time(), "changed_by": by, "key": key, "model": model}
    prepared.write(connection, _ADD_CHANGE, row | {"before": before, "after": after})


def archive_bundle(archive: Archive, name: str, bundle: bytes) -> None:
    """Also mends a copy that is missing or damaged."""
    key = bundle_key(version_of(name, bundle))
    if archive.get(key) != bundle:
        archive.put(key, bundle)


def last_registered(store: Store, name: str) -> str | None:
    """None for a process that has no model yet."""
    with store.database.reading() as connection:
        return connection.scalar(sa.select(processes.c.last_registered).where(processes.c.name == name))


def remove(store: Store, name: str) -> None:
    """Stop serving a process. Its models, passes and readings stay."""
    if name == UNASSIGNED:
        raise InputError(f"{name} counts the tools that have no process, so it stays. Put its tools into processes.")
    with changing(store.database) as connection:
        connection.execute(processes.update().where(processes.c.name == name).values(removed=True))


def promote(store: Store, version: str, *, by: str | None = None, key: str | None = None) -> None:
    """Serve a registered model. One whose bundle is damaged is refused."""
    with store.database.reading() as connection:
        name = connection.scalar(sa.select(models.c.process).where(models.c.version == version))
        if name is None:
            raise InputError(f"No model is registered as {version}. `toolwear models list` shows those that are.")
        rules = _process(connection, name).rules
    load_model(store.archive, Edition(version, rules))
    with changing(store.database) as connection:
        _serve(connection, name, version)
        note_change(connection, name, rules, rules, by=by, key=key, model=version)


def rollback(store: Store, name: str, *, by: str | None = None, key: str | None = None) -> str:
    """Serve the model that served before the present one. Returns its version."""
    present, *earlier = served(store, name)
    if not earlier:
        raise InputError(f"No model served {name} before {present.version}. Name one with `toolwear models promote`.")
    load_model(store.archive, earlier[0])
    with changing(store.database) as connection:
        connection.execute(models.update().where(models.c.version == present.version).values(promotion=None))
        _serve(connection, name, earlier[0].version)
        note_change(connection, name, present.rules, present.rules, by=by, key=key, model=earlier[0].version)
    return earlier[0].version


def names(store: Store) -> list[str]:
    return list(editions(store))


def versions(store: Store, name: str | None = None) -> list[Version]:
    """By process, oldest first. Those of removed processes too."""
    serving = sa.and_(models.c.version == processes.c.serving, _SERVED).label("serving")
    columns = [serving if field.name == "serving" else models.c[field.name] for field in dataclasses.fields(Version)]
    query = sa.select(*columns).join_from(models, processes, models.c.process == processes.c.name)
    with store.database.reading() as connection:
        if name is not None:
            query = query.where(models.c.process == _process(connection, name, removed_too=True).name)
        return [Version(*row) for row in connection.execute(query.order_by(models.c.process, models.c.registered_at))]


def serving(store: Store, name: str) -> Edition:
    if name == UNASSIGNED and name not in editions(store):
        with changing(store.database) as connection:
            if not _PROCESS.first(connection, {"name": name}):
                add_counted(connection, {name: Process()}, by=None, key=None)
    with store.database.reading() as connection:
        row = _process(connection, name)
    return Edition(row.serving, row.rules)


def all_serving(store: Store) -> list[Edition]:
    return list(editions(store).values())


def editions(store: Store) -> Mapping[str, Edition]:
    """What serves each process, by name. They are read anew only after a change, so a call costs one small query."""
    with store.database.reading() as connection:
        revision = _REVISION.first(connection, {}).revision
        read_at, known = _ALL_SERVING.get(store.database.engine, (None, {}))
        if read_at != revision:
            rows = sorted(connection.execute(sa.select(*processes.c["name", "serving", "rules"]).where(_SERVED)))
            # An edition that is as it was keeps what it has worked out.
            same = {edition: edition for edition in known.values()}
            known = {name: same.get(edition := Edition(*rest), edition) for name, *rest in rows}
            _ALL_SERVING[store.database.engine] = revision, known
    return known


def served(store: Store, name: str) -> list[Edition]:
    """What serves, then what each rollback would serve."""
    query = sa.select(models.c.version).where(models.c.process == name, models.c.promotion.is_not(None))
    with store.database.reading() as connection:
        rules = _process(connection, name).rules
        return [Edition(version, rules) for version in connection.scalars(query.order_by(models.c.promotion.desc()))]


def serving_model(store: Store, name: str) -> Model:
    return load_model(store.archive, serving(store, name))


def load_model(archive: Archive, edition: Edition) -> Model:
    if not edition.has_bundle:
        return Model(edition.version, edition.todays_process, untrained(edition.process, edition.todays_process))
    data = bundle_bytes(archive, edition.version)
    try:
        return open_model(data, edition.todays_process)
    except (BundleError, InputError) as error:
        raise _unusable(edition.version, f"is refused. {error}") from error


def has_bundle(version: str) -> bool:
    return not version.endswith(f":{COUNTED}")


def bundle_bytes(archive: Archive, version: str) -> bytes:
    if not has_bundle(version):
        return pack(untrained(version.rpartition(":")[0], Process()))
    remedy = "Restore it from a backup, run `dvc repro --force` to register it again, or promote another model."
    data = archive.get(bundle_key(version))
    if data is None:
        raise _unusable(version, f"is missing from the archive. {remedy}")
    if version_of(version.rpartition(":")[0], data) != version:
        raise _unusable(version, f"is damaged: it has changed since it was registered. {remedy}")
    return data


def _unusable(version: str, problem: str) -> BundleError:
    return BundleError(f"The bundle of {version} ({bundle_key(version)}) {problem}")


def _serve(connection: sa.Connection, name: str, version: str) -> None:
    connection.execute(processes.update().where(processes.c.name == name).values(serving=version))
    last = connection.scalar(sa.select(sa.func.max(models.c.promotion)).where(models.c.process == name))
    connection.execute(models.update().where(models.c.version == version).values(promotion=(last or 0) + 1))


def _process(connection: sa.Connection, name: str, *, removed_too: bool = False) -> sa.Row:
    if row := _PROCESS.first(connection, {"name": name}):
        if row.removed and not removed_too:
            raise UnknownProcessError(
                f"The process {name} was removed. To serve it again, run `toolwear add data/{name}`.", "process"
            )
        return row
    known = listing(sorted(connection.scalars(sa.select(processes.c.name).where(_SERVED))), 20)
    choice = f"Name one of {known}, or add" if known else "None is served yet. Add"
    raise UnknownProcessError(
        f"No process named {name} is served. {choice} it to the tool list, or with `toolwear add DATASET`. "
        "One that params.yaml lists already is served after `dvc repro`.",
        "process",
    )


def as_json(process: Process) -> str:
    return json.dumps(vars(process))


def from_json(rules: str) -> Process:
    return process_from(json.loads(rules), "the registry")


def bundle_key(version: str) -> str:
    name, _, content = version.rpartition(":")
    return f"models/{quote(name, safe='')}-{content}.zip"
