"""Runs a service under uvicorn and, for `--split`, the inner ones as children that are started again if they die."""

import contextlib
import gc
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolwear.errors import InputError
from toolwear_services import logs, settings

INNER = ("featurizer", "forecast", "classify")
SHUTDOWN_PATIENCE_S = 20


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
    addresses = {name: url for name in INNER if (url := os.environ.get(f"TOOLWEAR_{name.upper()}_URL"))}
    if addresses and not settings.service_key():
        raise InputError("Inner services that are named by address need TOOLWEAR_SERVICE_KEY. Set it here and there.")
    with _children([name for name in INNER if split and name not in addresses]) as sockets:
        from bentoml._internal.container import BentoMLContainer

        from toolwear_services.gateway import Gateway

        BentoMLContainer.remote_runner_mapping.set(addresses | sockets)
        _run(Gateway, listener, is_main=True)


def run_inner(name: str, listener: socket.socket) -> None:
    from toolwear_services.inner import SERVICES

    _run(SERVICES[name], listener, is_main=False)


def _run(service: Any, listener: socket.socket, *, is_main: bool) -> None:
    import uvicorn

    application = service.to_asgi(is_main=is_main)
    logs.configure()
    # What is imported stays for good. Left in view, it makes every full collection stall a pass.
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
        logs.log.info(f"The {service.name} listens on http://{f'[{host}]' if ':' in host else host}:{port}")
    server.run(sockets=[listener])
    if not server.started:
        raise InputError(f"The {service.name} could not start. The log above has the cause.")


@contextlib.contextmanager
def _children(names: list[str]) -> Iterator[dict[str, str]]:
    """Yields the address of each. Their sockets lie in a folder that only this user can enter."""
    if not names:
        yield {}
        return
    stopping, children = threading.Event(), dict[str, subprocess.Popen]()
    with tempfile.TemporaryDirectory(prefix="toolwear-") as folder:

        def start(name: str) -> None:
            # Its own session keeps Ctrl-C from it: the gateway needs it until the last call is answered.
            command = [sys.executable, "-m", __name__, name, str(Path(folder, name))]
            children[name] = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

        def keep_alive() -> None:
            while not stopping.wait(0.2):
                for name, child in children.items():
                    if child.poll() is not None:
                        logs.log.error(f"The {name} service ended with status {child.returncode}. It starts again.")
                        start(name)

        for name in names:
            start(name)
        keeper = threading.Thread(target=keep_alive, daemon=True)
        keeper.start()
        try:
            yield {name: Path(folder, name).as_uri() for name in names}
        finally:
            stopping.set()
            keeper.join()
            for child in children.values():
                child.kill()  # It holds no state, and the gateway has no call left for it.
                child.communicate()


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
