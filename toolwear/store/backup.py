"""A whole workspace as one zip file, and back."""

import glob
import json
import os
import shutil
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from toolwear.errors import InputError
from toolwear.store import FOLDER
from toolwear.store.archive import sync_folder

FORMAT = 1
MANIFEST = "toolwear-backup.json"
"""The file's first member, by which a backup is known."""
DATABASE, ARCHIVE = f"{FOLDER}/toolwear.db", f"{FOLDER}/archive"
LEFT_OUT = (FOLDER, ".dvc/tmp", "lost+found")
"""Besides the database and the archive, these hold only caches and locks."""
WRITTEN_BY_TRAINING = ("data", "models", "params.yaml", "dvc.lock")
_DAMAGE = (zipfile.BadZipFile, zlib.error, sqlite3.DatabaseError, EOFError)


@dataclass(frozen=True)
class Manifest:
    taken_at: float
    has_database: bool
    has_archive: bool
    format: int = FORMAT


def write(target: Path, workspace: Path, database: Path | None, archive: Path | None) -> Manifest:
    """The server may be running. An older file is replaced only once the new one has been read back whole."""
    manifest = Manifest(time.time(), database is not None, archive is not None)
    try:
        if target.exists() and target.stat().st_size and not is_backup(target):
            raise InputError(f"{target} exists, and is no backup of toolwear. Name another file.")
        for left in target.parent.glob(f".{glob.escape(target.name)}.*.partial"):  # By a backup that was killed.
            shutil.rmtree(left)
        # Only its owner can enter this folder, or read the file: a workspace may hold the keys of a DVC remote.
        with tempfile.TemporaryDirectory(".partial", f".{target.name}.", target.parent) as scratch:
            (partial := Path(scratch, "backup")).touch(0o600)
            with zipfile.ZipFile(partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as file:
                file.writestr(MANIFEST, json.dumps(asdict(manifest)))
                _fill(file, Path(scratch).resolve(), workspace.resolve(), database, archive)
            with partial.open("rb") as written, zipfile.ZipFile(written) as file:
                os.fsync(written.fileno())
                if damaged := file.testzip():
                    raise zipfile.BadZipFile(f"{damaged} did not read back as it was written")
            partial.replace(target)
        sync_folder(target.parent)
    except (OSError, UnicodeError, *_DAMAGE) as error:
        raise InputError(f"{target} was not written: {error}. Any older backup is as it was.") from error
    return manifest


def unpack(source: Path, folder: Path) -> Manifest:
    try:
        if not is_backup(source):
            raise InputError(f"{source} is no backup of toolwear. Name a file that `toolwear backup` wrote.")
        with zipfile.ZipFile(source) as file:
            stated = json.loads(file.read(MANIFEST))
            if stated["format"] > FORMAT:
                raise InputError(f"{source} is from a newer toolwear. Upgrade toolwear, and restore it again.")
            for member in file.infolist()[1:]:
                path = Path(file.extract(member, folder))
                if not member.is_dir():
                    path.chmod(member.external_attr >> 16 & 0o777)
    except _DAMAGE as error:
        raise InputError(f"{source} is damaged: {error}. Nothing was restored. Use another copy.") from error
    except OSError as error:
        raise InputError(f"{source} can't be restored: {error}.") from error
    return Manifest(**stated)


def is_backup(path: Path) -> bool:
    """In a zip file, the name of the first member starts at byte 30."""
    with path.open("rb") as file:
        return file.read(30 + len(MANIFEST))[30:] == MANIFEST.encode()


def _fill(file: zipfile.ZipFile, scratch: Path, workspace: Path, database: Path | None, archive: Path | None) -> None:
    before = _training_state(workspace)
    # The database goes before the archive, so that every pass and model in the one has its bytes in the other.
    if database:
        file.write(_snapshot(database, scratch / "database"), DATABASE)
    skipped = {scratch, archive, *(workspace / name for name in LEFT_OUT)}
    for path in _walk(workspace, skipped):
        with suppress(FileNotFoundError):
            if path.is_dir() or not is_backup(path):
                file.write(path, path.relative_to(workspace))
    if _training_state(workspace) != before:
        raise OSError("the datasets or the models changed meanwhile. Back up again once training has ended")
    if archive and archive.is_dir():
        for path in _walk(archive, {scratch}):
            with suppress(FileNotFoundError):  # Retention has removed it, and will find that again after a restore.
                file.write(path, ARCHIVE / path.relative_to(archive))


def _snapshot(database: Path, copy: Path) -> Path:
    """A checked copy of the database as it was at one moment. Writers don't wait for it."""
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True)) as live:
        live.execute("VACUUM INTO ?", [str(copy)])
    with closing(sqlite3.connect(copy)) as copied:
        if (verdict := copied.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(f"the database is damaged ({verdict})")
    return copy


def _walk(folder: Path, skipped: set[Path | None], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file and folder below, but Python environments. Links are followed, unless they make a loop."""
    above = (*above, folder.resolve())
    for path in sorted(set(folder.iterdir()) - skipped):
        if path.is_file():
            yield path
        elif path.is_dir() and not (path / "pyvenv.cfg").exists() and path.resolve() not in above:
            yield path
            yield from _walk(path, skipped, above)


def _training_state(workspace: Path) -> dict[Path, int]:
    others = {path for path in workspace.iterdir() if path.name not in WRITTEN_BY_TRAINING}
    return {path: path.stat().st_mtime_ns for path in _walk(workspace, set(others))}
