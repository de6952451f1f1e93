"""Connections to SQLite or PostgreSQL, at the current schema."""

import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import sqlalchemy as sa
from sqlalchemy import exc

from toolwear.errors import InputError
from toolwear.store.errors import UnavailableError
from toolwear.store.process_tables import processes

PATIENCE_S = 3
POSTGRESQL_CONNECTIONS = 8
"""Eight gateways, two more during a rollout and the retraining worker then fit in PostgreSQL's default of 100."""
REVISION = max(file.name[:4] for file in Path(__file__).parent.glob("migrations/versions/0*.py"))
"""The last of the migrations. Alembic, which is slow to import, is needed only by a database that is behind it."""
MIGRATION_LOCK = 0x746F6F6C


@dataclass(frozen=True)
class Database:
    engine: sa.Engine
    _writer: threading.Lock = field(default_factory=threading.Lock)
    _kept: WeakKeyDictionary[object, sa.Connection] = field(default_factory=WeakKeyDictionary)
    """On SQLite, each thread keeps a connection to read by, and all share one to write by. Taking one from the pool
    and giving it back costs as much as a pass's queries do."""

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """Each statement sees what is committed when it starts."""
        with _reached():
            if self.engine.name == "sqlite":  # The sqlite3 module begins no transaction for a read.
                yield self._connection_of(threading.current_thread())
            else:
                with self.engine.connect() as connection:  # A transaction would cost two round trips.
                    yield connection.execution_options(isolation_level="AUTOCOMMIT")

    def rows(self, query: sa.Executable, parameters: Mapping[str, Any] | None = None) -> Sequence[sa.Row]:
        """Run one query that only reads, and return all its rows."""
        with self.reading() as connection:
            return connection.execute(query, parameters).all()

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """One transaction, durable when the block ends."""
        if self.engine.name != "sqlite":
            with _reached(), self.engine.begin() as connection:
                yield connection
            return
        # SQLite has one writer. It makes the others sleep and poll, where a lock hands over at once.
        if not self._writer.acquire(timeout=PATIENCE_S):
            raise UnavailableError("The database is busy with another write. Try again.")
        try:
            with _reached(), (connection := self._connection_of(self.engine)).begin():
                yield connection
        finally:
            self._writer.release()

    def close(self) -> None:
        while self._kept:
            self._kept.popitem()[1].close()
        self.engine.dispose()

    def is_current(self) -> bool:
        with self.reading() as connection:
            return _revision(connection) == REVISION

    def ping(self) -> None:
        with self.reading() as connection:
            connection.exec_driver_sql("SELECT 1")

    def check(self) -> None:
        """Raises UnavailableError unless a write would be taken."""
        with self.writing() as connection:
            connection.execute(processes.delete().where(sa.false()))

    def _connection_of(self, owner: object) -> sa.Connection:
        connection = self._kept.get(owner)
        if connection is None or connection.invalidated:
            connection = self._kept[owner] = self.engine.connect()
        return connection


def open_database(place: str | Path) -> Database:
    """At the current schema."""
    database = connect(place)
    if not database.is_current():
        with _reached():
            _migrate(database.engine)
    return database


def connect(place: str | Path) -> Database:
    url = sa.URL.create("sqlite", database=str(place)) if isinstance(place, Path) else _parse(place)
    if url.drivername == "sqlite":
        engine = sa.create_engine(
            url, connect_args={"timeout": PATIENCE_S, "check_same_thread": False}, poolclass=sa.NullPool
        )
        sa.event.listen(engine, "connect", _tune_sqlite)
    else:
        patience = {"connect_timeout": PATIENCE_S, "tcp_user_timeout": 5000, "keepalives_idle": 5}
        pool = {
            "pool_size": POSTGRESQL_CONNECTIONS,
            "max_overflow": 0,
            "pool_timeout": PATIENCE_S,
            "pool_use_lifo": True,
        }
        engine = sa.create_engine(url, connect_args=patience | {"client_encoding": "utf8"}, **pool)
        sa.event.listen(engine, "connect", _tune_postgresql)
    return Database(engine)


def _parse(text: str) -> sa.URL:
    # The message never repeats the URL, which may hold a password.
    refusal = InputError("TOOLWEAR_DATABASE_URL is neither postgresql://USER@HOST/NAME nor sqlite:///PATH. Mend it.")
    try:
        url = sa.make_url(text)
    except (exc.ArgumentError, ValueError):
        raise refusal from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.drivername != "sqlite" or url.database in (None, "", ":memory:"):
        raise refusal
    return url


def _tune_sqlite(connection: sqlite3.Connection, _: Any) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=FULL")


def _tune_postgresql(connection: Any, _: Any) -> None:
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise InputError(
            f"The database has the encoding {encoding}, which can't hold every name. Make one with "
            "`createdb --encoding UTF8 --template template0 NAME`, and bring any data over with pg_dump and pg_restore."
        )
    # Otherwise a gateway that hangs in mid-write would hold up every other that has a call for that tool.
    connection.execute(f"SET lock_timeout = '{PATIENCE_S}s'; SET idle_in_transaction_session_timeout = '60s'")
    connection.commit()


@contextmanager
def _reached() -> Iterator[None]:
    try:
        yield
    except (exc.IntegrityError, exc.DataError):
        raise
    except (exc.DBAPIError, exc.TimeoutError) as error:
        cause = str(getattr(error, "orig", error)).partition("\n")[0].rstrip(".")
        raise UnavailableError(f"The database can't be used: {cause}. Check its state and its address.") from error


def _migrate(engine: sa.Engine) -> None:
    from alembic import command, config, script

    settings = config.Config()
    settings.set_main_option("script_location", "toolwear.store:migrations")
    known = {step.revision for step in script.ScriptDirectory.from_config(settings).walk_revisions()}
    with engine.begin() as connection:
        # Several gateways may start at once. One migrates, and the others then find nothing to do.
        sqlite = engine.name == "sqlite"
        connection.exec_driver_sql(
            "BEGIN IMMEDIATE"
            if sqlite
            else f"SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock({MIGRATION_LOCK})"
        )
        found = _revision(connection)
        if found is not None and found not in known:
            raise InputError(
                f"The database has schema {found}, from a newer toolwear; this one knows up to {REVISION}. "
                "Upgrade toolwear, or restore a backup from before the upgrade."
            )
        settings.attributes["connection"] = connection
        command.upgrade(settings, "head")


def _revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table("alembic_version"):
        return None
    return connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
