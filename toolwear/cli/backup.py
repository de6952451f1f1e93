"""`toolwear backup` and `toolwear restore`."""

import argparse
import os
import sys
import tempfile
from contextlib import closing, nullcontext
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from toolwear.errors import InputError, ToolwearError

if TYPE_CHECKING:
    from toolwear.store import Store

_IN_POSTGRESQL = "the database, with every pass, reading, rule and model's entry. It is in PostgreSQL: use pg_dump"
_IN_S3 = "the archive, with the signals of served passes and the registered models. It is in S3: use the bucket's tools"


def backup_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="an older backup of this name is replaced")


def run_backup(arguments: argparse.Namespace) -> None:
    from toolwear.store import archive_of, backup, database_place, jobs
    from toolwear.store.database import connect

    workspace = Path(os.environ.get("TOOLWEAR_WORKSPACE") or ".")
    # It migrates nothing, so a new toolwear can back up the workspace of an old one that still serves.
    database, archive = connect(database_place(workspace)), archive_of(workspace)
    own_database = Path(str(database.engine.url.database)).resolve() if database.engine.name == "sqlite" else None
    own_archive = Path(archive.root) if "file" in archive.files.protocol else None
    with jobs.recorded(database, "backup") if database.is_current() else nullcontext():
        backup.write(arguments.file, workspace, own_database, own_archive)
    print(f"Wrote and checked {arguments.file}: {arguments.file.stat().st_size / 1e6:,.1f} MB.", file=sys.stderr)
    for part, words in ((own_database, _IN_POSTGRESQL), (own_archive, _IN_S3)):
        if not part:
            print(f"Not in the file: {words}.", file=sys.stderr)


def restore_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="it is unpacked into the current folder")
    parser.add_argument("--no-gaps", action="store_true", help="no call has been lost, as in a move to a new server")


def run_restore(arguments: argparse.Namespace) -> None:
    from toolwear.store import FOLDER, backup, jobs, open_store

    folder = Path(os.environ.get("TOOLWEAR_WORKSPACE") or ".").resolve()
    if not os.access(folder, os.W_OK) or set(folder.iterdir()) - {arguments.file.resolve(), folder / "lost+found"}:
        raise InputError(f"{folder} is no empty folder that you may write. Make one, and run `toolwear restore` there.")
    # Nothing can be served from the folder until all is unpacked and the gaps are reported.
    with tempfile.TemporaryDirectory(prefix=".restoring.", dir=folder) as scratch:
        manifest = backup.unpack(arguments.file, Path(scratch))
        _require_place("TOOLWEAR_DATABASE_URL", manifest.has_database, "the database that pg_restore has filled")
        _require_place("TOOLWEAR_ARCHIVE_URL", manifest.has_archive, "the bucket that holds the archive")
        os.environ["TOOLWEAR_WORKSPACE"] = scratch
        with closing(open_store(scratch)) as store:
            jobs.forget_unfinished(store.database)
            gaps = 0 if arguments.no_gaps else _report_gaps(store)
        for path in sorted(Path(scratch).iterdir(), key=lambda path: path.name != FOLDER):
            path.rename(folder / path.name)
    os.sync()
    taken_at = datetime.fromtimestamp(manifest.taken_at, UTC)
    print(f"Restored the backup of {taken_at:%Y-%m-%d %H:%M} UTC. Tools with a gap: {gaps}.", file=sys.stderr)


def _require_place(variable: str, is_in_file: bool, elsewhere: str) -> None:
    if is_in_file and os.environ.get(variable):
        raise InputError(f"The backup holds what {variable} would name, and puts it in the workspace. Unset that.")
    if not is_in_file and not os.environ.get(variable):
        raise InputError(f"The backup was taken with {variable} set, and lacks that part. Set it to {elsewhere}.")


def _report_gaps(store: "Store") -> int:
    """On every tool, since even an edge that was new at the backup may have worked since.

    The gaps have no length: besides passes, a change or a verdict of `broken` may be lost.
    """
    from toolwear.store import registry, tables
    from toolwear_services import calls
    from toolwear_services.http.schemas import GapBody
    from toolwear_services.inner import SERVICES
    from toolwear_services.links import Link
    from toolwear_services.runtime import Runtime

    runtime = Runtime(store, [Link(service.name, step) for step, service in SERVICES.items()])
    served = set(registry.names(store))
    with store.database.reading() as connection:
        tools = [(row.process, row.name) for row in connection.execute(tables.tools.select()) if row.process in served]
    for process, tool in tools:
        try:
            calls.report_gap(runtime, GapBody.model_validate({"process": process, "tool": tool, "by": "restore"}))
        except ToolwearError as error:
            remedy = "Nothing was restored. With --no-gaps it is, and every running tool must then be inspected."
            raise ToolwearError(f"No gap can be reported on {tool}. {error} {remedy}") from error
    return len(tools)
