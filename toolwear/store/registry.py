"""Which model serves each process. Bundles lie in the archive, named by their content."""

import dataclasses
import json
import time
from dataclasses import dataclass
from urllib.parse import quote

import sqlalchemy as sa
import xxhash

from toolwear.errors import BundleError, InputError
from toolwear.models.model import Model, open_model, version_of
from toolwear.process import Process, process_from
from toolwear.store import Store, former_rules, prepared
from toolwear.store.archive import Archive
from toolwear.store.errors import UnknownProcessError
from toolwear.store.process_tables import models, processes

_PROCESS = prepared.Query(sa.select(processes).where(processes.c.name == sa.bindparam("name")))
_SERVED = sa.not_(processes.c.removed)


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
    def todays_process(self) -> Process:
        return process_from(json.loads(self.rules), "the registry")

    @property
    def label(self) -> str:
        return f"{self.version}+{xxhash.xxh3_64_hexdigest(self.rules.encode())}"


def register(store: Store, name: str, bundle: bytes, *, serve: bool = False, verdict: str = "") -> str:
    """Keep a bundle, and serve it if asked or if it is the process's first. Returns its version.

    Registering the same bundle as last time changes nothing, so that a rollback or a promotion by hand stands.
    """
    model = open_model(bundle)
    version = model.version
    archive_bundle(store.archive, model.bundle.name, bundle)
    with store.database.writing() as connection:
        known = _PROCESS.first(connection, {"name": name})
        if known and known.last_registered == version:
            return version
        if known:
            connection.execute(processes.update().where(processes.c.name == name).values(last_registered=version))
        else:
            first = {"name": name, "serving": version, "last_registered": version, "rules": _rules(model.process)}
            connection.execute(processes.insert(), first)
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


def archive_bundle(archive: Archive, name: str, bundle: bytes) -> None:
    """Also mends a copy that is missing or damaged."""
    key = bundle_key(version_of(name, bundle))
    if archive.get(key) != bundle:
        archive.put(key, bundle)


def last_registered(store: Store, name: str) -> str | None:
    """None for a process that has no model yet."""
    with store.database.reading() as connection:
        return connection.scalar(sa.select(processes.c.last_registered).where(processes.c.name == name))


def set_process(store: Store, name: str, process: Process) -> None:
    """Make these rules hold for whichever model serves. A process that was removed is served again."""
    with store.database.writing() as connection:
        before = _process(connection, name, removed_too=True).rules
        if before != _rules(process):
            former_rules.keep(connection, name, before)
        changed = processes.update().where(processes.c.name == name)
        connection.execute(changed.values(rules=_rules(process), removed=False))


def remove(store: Store, name: str) -> None:
    """Stop serving a process. Its models, passes and readings stay."""
    with store.database.writing() as connection:
        connection.execute(processes.update().where(processes.c.name == name).values(removed=True))


def promote(store: Store, version: str) -> None:
    """Serve a registered model. One whose bundle is damaged is refused."""
    with store.database.reading() as connection:
        name = connection.scalar(sa.select(models.c.process).where(models.c.version == version))
        if name is None:
            raise InputError(f"No model is registered as {version}. `toolwear models list` shows those that are.")
        rules = _process(connection, name).rules
    load_model(store.archive, Edition(version, rules))
    with store.database.writing() as connection:
        _serve(connection, name, version)


def rollback(store: Store, name: str) -> str:
    """Serve the model that served before the present one. Returns its version."""
    present, *earlier = served(store, name)
    if not earlier:
        raise InputError(f"No model served {name} before {present.version}. Name one with `toolwear models promote`.")
    load_model(store.archive, earlier[0])
    with store.database.writing() as connection:
        connection.execute(models.update().where(models.c.version == present.version).values(promotion=None))
        _serve(connection, name, earlier[0].version)
    return earlier[0].version


def names(store: Store) -> list[str]:
    with store.database.reading() as connection:
        return _names(connection)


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
    with store.database.reading() as connection:
        row = _process(connection, name)
    return Edition(row.serving, row.rules)


def all_serving(store: Store) -> list[Edition]:
    query = sa.select(processes.c.serving, processes.c.rules).where(_SERVED)
    with store.database.reading() as connection:
        return [Edition(*row) for row in connection.execute(query)]


def served(store: Store, name: str) -> list[Edition]:
    """What serves, then what each rollback would serve."""
    query = sa.select(models.c.version).where(models.c.process == name, models.c.promotion.is_not(None))
    with store.database.reading() as connection:
        rules = _process(connection, name).rules
        return [Edition(version, rules) for version in connection.scalars(query.order_by(models.c.promotion.desc()))]


def serving_model(store: Store, name: str) -> Model:
    return load_model(store.archive, serving(store, name))


def load_model(archive: Archive, edition: Edition) -> Model:
    data = bundle_bytes(archive, edition.version)
    try:
        return open_model(data, edition.todays_process)
    except (BundleError, InputError) as error:
        raise _unusable(edition.version, f"is refused. {error}") from error


def bundle_bytes(archive: Archive, version: str) -> bytes:
    remedy = "Restore it from a backup, run `dvc repro` to register it again, or promote another model."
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
    known = ", ".join(_names(connection))
    choice = f"Name one of {known}, or add" if known else "None is served yet. Add"
    raise UnknownProcessError(
        f"No process named {name} is served. {choice} it with `toolwear add DATASET`. "
        "One that params.yaml lists already is served after `dvc repro`.",
        "process",
    )


def _names(connection: sa.Connection) -> list[str]:
    return sorted(connection.scalars(sa.select(processes.c.name).where(_SERVED)))


def _rules(process: Process) -> str:
    return json.dumps(dataclasses.asdict(process))


def bundle_key(version: str) -> str:
    name, _, content = version.rpartition(":")
    return f"models/{quote(name, safe='')}-{content}.zip"
