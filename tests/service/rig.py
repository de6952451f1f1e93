"""Real servers on loopback, for the tests and the benchmarks: toolwear, PostgreSQL and S3."""

import base64
import contextlib
import http.server
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest import mock

import httpx
import numpy as np
import psutil
import psycopg
from botocore.exceptions import BotoCoreError

from toolwear.errors import ToolwearError
from toolwear.events import Observation
from toolwear.models.bundle import Bundle, pack
from toolwear.passes import Pass
from toolwear.process_file import process_from
from toolwear.store import open_store, registry, tables
from toolwear.store.archive import open_archive

POSTGRES = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or shutil.which("initdb")
WEED = shutil.which("weed")
NOT_INHERITED = ("TOOLWEAR_", "AWS_", "PG", "PROMETHEUS_")
NO_PROXY = {"NO_PROXY": "*", "no_proxy": "*"}
DRILLING = {
    "severe_above_um": 300,
    "indicators": ["spindle_load", "feed_force"],
    "settings": ["material"],
    "simulated": True,
}


def free_port():
    """It is left in TIME_WAIT. A server may take it, but for a minute the kernel offers it to no other test."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}"
        time.sleep(0.05)
    return found


def npy(signals):
    np.save(stream := io.BytesIO(), signals.T)
    return stream.getvalue()


def drilled(number, life=20, seed=0):
    """A simulated hole: its indicators, and the wear after it."""
    wear_um = 30 + 200 * number / life + 90 * (number / life) ** 4
    noise = np.random.default_rng([seed, number]).normal(1, 0.01, 2)
    return {"spindle_load": (40 + wear_um / 10) * noise[0], "feed_force": (900 + 2 * wear_um) * noise[1]}, wear_um


def drilling_bundle(**overrides):
    """A model of a simulated process that has indicators alone."""
    from toolwear_training.life import Life
    from toolwear_training.pipeline.params import params_for
    from toolwear_training.pipeline.presets import apply_preset
    from toolwear_training.scoring.nested import train

    lives = []
    for seed, life in enumerate((17, 19, 21, 23)):
        holes = {number: drilled(number, life, seed) for number in range(1, life + 2)}
        seen = [Observation(Pass(f"D{seed}", n, {"material": "steel"}, hole[0])) for n, hole in holes.items()]
        lives.append(Life(f"D{seed}", tuple(seen), {n: hole[1] for n, hole in holes.items()}, (None,) * len(seen)))
    params = apply_preset(params_for(None, "drilling") | {"candidates": []} | overrides)
    return pack(train("drilling", process_from(DRILLING, "the rig"), lives, params).bundle)


def counted_bundle(name, **keys):
    """A process that has a fixed life, and no model."""
    return pack(Bundle(name, process_from(keys, "the rig")))


def copy_tools(plant, copies, machines=500):
    """Copies every tool of a SQLite plant so many times, as TOOL/1 and so on, onto so many machines in turn."""
    numbers = f"WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < {copies})"
    with plant.store() as store, store.database.writing() as connection:
        connection.exec_driver_sql("PRAGMA cache_size=-1000000")
        tools = connection.exec_driver_sql("SELECT max(id) FROM tools").scalar()
        for name in ("tools", "events", "edges", "passes", "inspections", "checkpoints"):
            columns = tables.metadata.tables[name].c.keys()
            changed = dict.fromkeys(("tool", "name"), f"{'name' if name == 'tools' else 'tool'} || '/' || n")
            changed |= {"id": f"id + n * {tools}" if name == "tools" else "NULL", "tool_id": f"tool_id + n * {tools}"}
            changed |= {"machine": f"'m' || (n % {machines})", "digest": "randomblob(16)"}
            values = ", ".join(changed.get(column, f'"{column}"') for column in columns)
            originals = f"SELECT * FROM {name} WHERE {'id' if name == 'tools' else 'tool_id'} <= {tools}"
            rows = f"{numbers} SELECT {values} FROM copies CROSS JOIN ({originals})"
            connection.exec_driver_sql(f"INSERT INTO {name} ({', '.join(map(repr, columns))}) {rows}")
    os.sync()


class Plant:
    """A workspace and its settings."""

    def __init__(self, folder, bundles, **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        (self.folder / "params.yaml").touch()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
        self.environment = inherited | NO_PROXY | settings
        for name, bundle in bundles.items():
            self.register(name, bundle)

    @contextlib.contextmanager
    def store(self):
        with mock.patch.dict(os.environ, self.environment, clear=True):
            store = open_store(self.folder)
            try:
                yield store
            finally:
                store.close()

    def register(self, name, bundle, **options):
        with self.store() as store:
            return registry.register(store, name, bundle, **options)

    def run(self, *arguments, **settings):
        command = [sys.executable, "-m", "toolwear", *map(str, arguments)]
        options = {"cwd": self.folder, "env": self.environment | settings, "capture_output": True, "text": True}
        return subprocess.run(command, check=False, timeout=300, **options)

    def serve(self, *arguments, **settings):
        return Server(self, arguments, self.environment | settings)


class Server:
    """`toolwear serve`, on a port that stays the same when it starts again."""

    def __init__(self, plant, arguments, environment):
        self.plant, self.arguments, self.environment, self.port = plant, arguments, environment, free_port()
        self.url, self.log_file = f"http://127.0.0.1:{self.port}", plant.folder / f"{self.port}.log"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.http.close()
        self.stop()

    def start(self):
        command = [sys.executable, "-m", "toolwear", "serve", "--port", str(self.port), *self.arguments]
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.plant.folder, env=self.environment, stderr=log)
        until(self.ready, "the server")
        return self

    def ready(self):
        assert self.process.poll() is None, self.log_file.read_text()
        with contextlib.suppress(httpx.TransportError):
            return self.http.get("/readyz").status_code == 200
        return False

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(30)
        finally:
            self.kill()

    def children(self):
        """The inner services of `--split` by name, without one that is just starting or ending."""
        found = {}
        for child in psutil.Process(self.process.pid).children():
            with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                found[child.cmdline()[3]] = child
        return found

    def log(self):
        *whole_lines, _ = self.log_file.read_text().split("\n")
        return [json.loads(line) for line in whole_lines]


class Receiver:
    """A webhook. It answers with `status` and `headers`, and keeps the headers and the body of each call."""

    def __init__(self):
        self.status, self.headers, self.taken, self.refused = 204, {}, [], []
        self.delay_s, receiver = 0, self

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                status, length = receiver.status, int(self.headers["content-length"])
                body = self.rfile.read(length)
                if len(body) == length:  # Its sender may have been killed.
                    (receiver.taken if status < 300 else receiver.refused).append((dict(self.headers), body))
                    time.sleep(receiver.delay_s)
                    with contextlib.suppress(OSError):
                        self.send_response_only(status)
                        for name, value in receiver.headers.items():
                            self.send_header(name, value)
                        self.end_headers()

        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/advice"
        self.secret = f"whsec_{base64.b64encode(os.urandom(24)).decode()}"
        self.settings = {"TOOLWEAR_WEBHOOK_URL": self.url, "TOOLWEAR_WEBHOOK_SECRET": self.secret}

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def verified(self):
        """Each message once, in the order in which they first came."""
        from standardwebhooks import Webhook

        messages = {headers["webhook-id"]: Webhook(self.secret).verify(body, headers) for headers, body in self.taken}
        return list(messages.values())


class Postgres:
    def __init__(self):
        self.folder, self.port, self.databases = Path(tempfile.mkdtemp(prefix="toolwear-pg-")), free_port(), 0
        self.programs = Path(POSTGRES).resolve().parent
        # PostgreSQL refuses to run as root.
        self.options = {"cwd": self.folder, "user": "nobody" if os.geteuid() == 0 else None}
        if self.options["user"]:
            shutil.chown(self.folder, "nobody")

    def __enter__(self):
        initdb = [self.programs / "initdb", "-D", "data", "-U", "toolwear", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run([*initdb, "--locale", "C"], check=True, capture_output=True, **self.options)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        command = [self.programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self.options)
        ready = [self.programs / "pg_isready", "-q", "-d", self.url("postgres")]
        until(lambda: subprocess.run(ready, check=False).returncode == 0, "PostgreSQL")

    def stop(self):
        """With no checkpoint, as in a crash."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def url(self, name):
        return f"postgresql://toolwear@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        self.databases += 1
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE plant{self.databases}")
        return self.url(f"plant{self.databases}")


class S3:
    """SeaweedFS, with one bucket."""

    def __init__(self, folder):
        self.folder, parts = folder, ("master", "volume", "filer", "s3")
        self.ports = {f"-{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
        keys = {"AWS_ACCESS_KEY_ID": "toolwear", "AWS_SECRET_ACCESS_KEY": os.urandom(12).hex()}
        self.settings = keys | {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.ports['-s3.port']}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "TOOLWEAR_ARCHIVE_URL": "s3://plant/toolwear",
        }

    def __enter__(self):
        options = [
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-s3",
            "-s3.port.iceberg=0",
        ]
        options += ["-master.volumeSizeLimitMB=64", "-master.raftHashicorp", "-volume.max=20"]
        options += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
        command = [WEED, "server", *options, *(f"{name}={port}" for name, port in self.ports.items())]
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=os.environ | self.settings, stderr=subprocess.DEVNULL
        )
        try:
            until(self._has_bucket, "SeaweedFS")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def _has_bucket(self):
        with mock.patch.dict(os.environ, self.settings), contextlib.suppress(OSError, BotoCoreError, ToolwearError):
            archive = open_archive(self.settings["TOOLWEAR_ARCHIVE_URL"])
            if not archive.files.exists("plant"):
                archive.files.mkdir("plant")
            # The first write is taken before its volumes are ready for more.
            for name in "abc":
                archive.put(f"ready/{name}", bytes(100_000))
            return True
        return False


@contextlib.contextmanager
def frozen(pid):
    """A process and its children, hanging."""
    parent = psutil.Process(pid)
    parent.suspend()
    family = [parent, *parent.children()]
    try:
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.suspend()
        yield
    finally:
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.resume()
