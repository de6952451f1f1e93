"""Runs a service under uvicorn and, for `--split`, the inner ones as children that are started again if they die."""

import contextlib
import gc
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

import anyio
from anyio.from_thread import start_blocking_portal
from starlette.types import ASGIApp

from toolwear import __version__
from toolwear.errors import InputError
from toolwear_services import logs, settings

INNER = ("featurizer", "forecast", "classify")
SHUTDOWN_PATIENCE_S = 20
RESTART_AFTER_S = 0.2


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65_535:
        raise InputError(f"There is no port {port}. Choose a --port from 0 to 65535.")
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(f"Can't listen on {host}, port {port}: {cause}. Choose another --port or --host.") from None


def run_gateway(listener: socket.socket, *, split: bool) -> None:
    with _children([name for name in INNER if split and not settings.current().url_of(name)]) as sockets:
        from toolwear_services import gateway

        gateway.SOCKETS.update(sockets)
        _run("gateway", gateway.application(), listener)


def run_inner(name: str, listener: socket.socket) -> None:
    from toolwear_services.inner import SERVICES

    (service,) = (each for each in SERVICES.values() if each.name == name)
    _run(name, service.to_asgi(), listener)


def _run(name: str, application: ASGIApp, listener: socket.socket) -> None:
    import uvicorn

    logs.configure()
    # What is imported stays for good. Left in view, it makes every full collection stall a pass.
    # The thresholds stay as they are: with rarer collections, answered uploads would pile up in memory.
    gc.freeze()
    config = uvicorn.Config(
        application,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        # Longer than clients keep an idle connection, so that it is never closed just as they send on it.
        timeout_keep_alive=120,
        timeout_graceful_shutdown=SHUTDOWN_PATIENCE_S,
    )
    server = uvicorn.Server(config)
    # Uvicorn raises the signal again once it has shut down, which by default would skip every `finally` above it.
    signal.signal(signal.SIGTERM, lambda *_: setattr(server, "should_exit", True))
    if listener.family != socket.AF_UNIX:
        host, port = listener.getsockname()[:2]
        logs.log.info(
            f"The {name} listens on http://{f'[{host}]' if ':' in host else host}:{port}",
            extra={"fields": {"version": __version__}},
        )
    server.run(sockets=[listener])
    if not server.started:
        raise InputError(f"The {name} could not start. The log above has the cause.")


@contextlib.contextmanager
def _children(names: list[str]) -> Iterator[dict[str, str]]:
    """Yields the address of each. Their sockets lie in a folder that only this user can enter."""
    if not names:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="toolwear-") as folder, start_blocking_portal() as portal:
        keepers = [portal.start_task_soon(_keep_running, name, Path(folder, name)) for name in names]
        try:
            yield {name: Path(folder, name).as_uri() for name in names}
        finally:
            for keeper in keepers:
                keeper.cancel()  # That kills the child. It holds no state, and the gateway has no call left for it.


async def _keep_running(name: str, path: Path) -> None:
    command = [sys.executable, "-m", __name__, name, str(path)]
    while True:
        # Its own session keeps Ctrl-C from it: the gateway needs it until the last call is answered.
        async with await anyio.open_process(command, stdout=None, stderr=None, start_new_session=True) as child:
            status = await child.wait()
        logs.log.error(f"The {name} service ended with status {status}. It starts again.")
        await anyio.sleep(RESTART_AFTER_S)


def _run_child(name: str, path: Path) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)  # Nothing is ever written. This returns when the parent's end closes, however the parent ends.
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            path.parent.rmdir()
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    path.unlink(missing_ok=True)
    run_inner(name, socket.create_server(str(path), family=socket.AF_UNIX))


if __name__ == "__main__":
    _run_child(sys.argv[1], Path(sys.argv[2]))
