"""`toolwear serve`."""

import argparse
import os
import socket
import sys
from pathlib import Path

from toolwear.errors import InputError


def serve_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="any but loopback needs TOOLWEAR_API_KEYS")
    parser.add_argument("--port", type=int, default=3000, help="default: %(default)s; 0 takes a free one")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--split", action="store_true", help="give each service its own OS process")
    mode.add_argument("--service", choices=["featurizer", "forecast", "classify"], help="run only this inner service")
    mode.add_argument("--migrate-only", action="store_true", help="bring the database to the current schema, and exit")


def run_serve(arguments: argparse.Namespace) -> None:
    # Passes run side by side. A library's own threads would only make them wait for each other.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(variable, "1")

    from toolwear.store import archive_of, database_of, open_store
    from toolwear_services import notify, server, settings, webhook

    host = socket.gethostname() if arguments.host in ("0.0.0.0", "::") else arguments.host
    if not os.environ.get("TOOLWEAR_PUBLIC_URL"):
        os.environ["TOOLWEAR_PUBLIC_URL"] = f"http://{f'[{host}]' if ':' in host else host}:{arguments.port}"

    # A mistake in a setting gets its plain message here, before anything starts.
    given = settings.current()
    if given.webhook_secret:
        webhook.signing_key(given.webhook_secret)
    for url in given.notify_urls:
        notify.open_service(url)
    if arguments.migrate_only:
        database_of(given.workspace).engine.dispose()
        print("The database has the current schema.", file=sys.stderr)
        return
    if arguments.service:
        if not given.service_key:
            raise InputError("An inner service needs TOOLWEAR_SERVICE_KEY, the same as its gateway's. Set it.")
        archive_of(given.workspace)
        server.run_inner(arguments.service, server.listen(arguments.host, arguments.port))
        return
    if not settings.is_loopback(arguments.host) and not given.keys:
        raise InputError(f"Other machines could reach {arguments.host}. Set TOOLWEAR_API_KEYS, or leave out --host.")
    if _needs_workspace(given.workspace):
        from toolwear_training.pipeline.template import create_workspace

        create_workspace(given.workspace)
    open_store(given.workspace).close()
    server.run_gateway(server.listen(arguments.host, arguments.port), split=arguments.split)


def _needs_workspace(folder: Path) -> bool:
    """Any other folder that is no workspace is refused: an empty plant in the wrong place would hide the mistake."""
    if os.environ.get("TOOLWEAR_DATABASE_URL") and os.environ.get("TOOLWEAR_ARCHIVE_URL"):
        return False
    # A shell makes the file of `toolwear serve 2> serve.log` before the server starts.
    return folder.is_dir() and all(path.suffix == ".log" or path.name == "lost+found" for path in folder.iterdir())
