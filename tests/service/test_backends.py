"""PostgreSQL and S3 as plants really set them up, and a restored folder."""

import contextlib
import shutil
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pytest

from tests.service import rig
from toolwear.errors import InputError
from toolwear.store import open_store, registry
from toolwear.store.archive import PROBE_BYTES, open_archive
from toolwear.store.database import open_database
from toolwear.store.errors import UnavailableError


@dataclass
class Bucket:
    """S3 as it treats a caller who may get, put and delete objects, but not list them."""

    objects: dict = field(default_factory=dict)
    puts: list = field(default_factory=list)
    slow_downs: int = 0
    denied: tuple = ()

    def answer(self, method, key, body):
        if self.slow_downs:
            self.slow_downs -= 1
            return 503, b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"
        if method in self.denied or (method == "GET" and key not in self.objects):
            return 403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
        if method == "PUT":
            self.objects[key] = body
            self.puts.append(len(body))
        if method == "DELETE":
            del self.objects[key]
        return 200, self.objects[key] if method == "GET" else b""


@pytest.fixture
def bucket(monkeypatch):
    held = Bucket()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = held.answer(self.command, self.path, sent)
            self.send_response_only(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_PUT = do_DELETE = answer

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "for-the-test")
        monkeypatch.setenv("TOOLWEAR_ARCHIVE_URL", "s3://plant/toolwear")
        yield held
        server.shutdown()


def test_a_model_is_registered_in_a_bucket_that_is_busy_and_may_not_be_listed(bucket, tmp_path, drilling_bundle):
    (tmp_path / "params.yaml").touch()
    bucket.slow_downs = 2
    with contextlib.closing(open_store(tmp_path)) as store:
        version = registry.register(store, "drilling", drilling_bundle)
        bucket.slow_downs = 1
        store.archive.put("signals/one", b"1")
        assert registry.serving_model(store, "drilling").version == version
        assert (store.archive.get("signals/one"), store.archive.get("signals/none")) == (b"1", None)


def test_a_bucket_that_may_not_be_read_is_not_taken_for_an_empty_one(bucket):
    archive = open_archive("s3://plant/toolwear")
    archive.put("signals/one", b"1")
    bucket.denied = ("GET",)
    with pytest.raises(UnavailableError, match="Access Denied"):
        archive.get("signals/one")


def test_readiness_writes_only_while_no_write_has_succeeded(bucket):
    archive = open_archive("s3://plant/toolwear")
    archive.put("probes/alive", b"1")
    for _ in range(3):
        archive.check()
    assert bucket.puts == [1]

    bucket.denied = ("PUT",)
    for attempt in (lambda: archive.put("signals/one", b"1"), archive.check):
        with pytest.raises(UnavailableError):
            attempt()
    bucket.denied = ()
    for _ in range(3):
        archive.check()
    assert (bucket.puts, len(bucket.objects)) == ([1, PROBE_BYTES], 1)


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_a_database_that_is_not_utf8_is_refused_with_the_remedy(postgres, encoding):
    with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    with pytest.raises(InputError, match=f"{encoding}.*createdb --encoding UTF8"):
        open_database(postgres.url(encoding.lower()))


def test_names_are_sent_as_utf8_whatever_the_clients_default(postgres, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "LATIN1")
    database = open_database(postgres.new_database())
    with database.reading() as connection:
        assert connection.exec_driver_sql("SELECT %s::text", ("Łódź",)).scalar() == "Łódź"
    database.engine.dispose()


def test_a_restored_store_stays_out_of_git(tmp_path, drilling_bundle):
    plant = rig.Plant(tmp_path, {"drilling": drilling_bundle})
    shutil.copytree(tmp_path / ".toolwear", tmp_path / "backup", ignore=shutil.ignore_patterns(".gitignore"))
    shutil.rmtree(tmp_path / ".toolwear")
    (tmp_path / "backup").rename(tmp_path / ".toolwear")
    with plant.store() as store:
        assert registry.names(store) == ["drilling"]
    assert (tmp_path / ".toolwear/.gitignore").read_text() == "*\n"
