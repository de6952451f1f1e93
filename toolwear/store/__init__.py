"""The database, the signal archive and the model registry."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolwear.errors import InputError
from toolwear.store.archive import Archive, open_archive
from toolwear.store.database import Database, open_database

FOLDER = ".toolwear"


@dataclass(frozen=True)
class Store:
    database: Database
    archive: Archive

    def close(self) -> None:
        self.database.close()


def open_store(workspace: str | Path = ".") -> Store:
    """The workspace's own store, or what the environment names. The database is brought to the current schema."""
    from toolwear.store.rebuild import build_missing_caches  # It needs `Store`.

    store = Store(database_of(workspace), archive_of(workspace))
    build_missing_caches(store)
    return store


def database_of(workspace: str | Path = ".") -> Database:
    return open_database(database_place(workspace))


def database_place(workspace: str | Path) -> str | Path:
    return os.environ.get("TOOLWEAR_DATABASE_URL") or _own_folder(workspace) / "toolwear.db"


def archive_of(workspace: str | Path = ".") -> Archive:
    return open_archive(os.environ.get("TOOLWEAR_ARCHIVE_URL") or str(_own_folder(workspace) / "archive"))


def _own_folder(workspace: str | Path) -> Path:
    root = Path(workspace).resolve()
    folder = root / FOLDER
    if not folder.is_dir():
        if not (root / "params.yaml").is_file():
            raise InputError(
                f"{root} is not a workspace: it has no params.yaml. Change to one, or make one with `toolwear init`."
            )
        folder.mkdir(exist_ok=True)
    # A restored backup comes without this file, and `git add .` would then take the whole store.
    with suppress(OSError), (folder / ".gitignore").open("x") as ignored:  # It exists, or the folder is read-only.
        ignored.write("*\n")
    return folder
