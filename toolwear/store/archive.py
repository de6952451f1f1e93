"""Bytes under a key, in a folder or a bucket: the signals of passes as they came, and model bundles."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from toolwear.errors import InputError
from toolwear.store.errors import UnavailableError

# A client retries by itself, so a bucket that is away is reported at once.
S3_PATIENCE = {"connect_timeout": 2, "read_timeout": 5, "retries": {"total_max_attempts": 1}}
S3_ATTEMPTS = 5
"""s3fs then waits out SlowDown, which is routine for a bucket, for about a second in all."""

PROBE_KEY = "probes/alive"
PROBE_BYTES = 65_536
"""A full disk may still take a few bytes."""
WRITE_PROVES_FOR_S = 600


@dataclass
class Archive:
    files: fsspec.AbstractFileSystem
    root: str
    failures: tuple[type[Exception], ...] = (OSError,)
    _written_at: float = -math.inf
    """When the latest write ended, unless it failed."""

    def put(self, key: str, data: bytes | memoryview) -> None:
        """Returns once the bytes would survive a power cut."""
        try:
            with self._reached():
                if isinstance(self.files, LocalFileSystem):
                    _write_durably(Path(self.root, key), data)
                else:
                    # read_timeout doesn't cover the wait for a server that takes the connection and never the body.
                    self.files.pipe_file(f"{self.root}/{key}", bytes(data), timeout=5 + len(data) / 1e6)
        except UnavailableError:
            self._written_at = -math.inf
            raise
        self._written_at = time.monotonic()

    def get(self, key: str) -> bytes | None:
        """None if there is no such key."""
        with self._reached(), suppress(FileNotFoundError):
            try:
                return self.files.cat_file(f"{self.root}/{key}")
            except PermissionError:
                if isinstance(self.files, LocalFileSystem):
                    raise
                # S3 says the same of a missing key, unless the caller may list the bucket. A key that exists tells.
                self.ping()
        return None

    def ping(self) -> None:
        """Raises UnavailableError unless the archive can be read. The first call ever writes the key that it reads."""
        with self._reached():
            try:
                self.files.cat_file(f"{self.root}/{PROBE_KEY}")
            except (FileNotFoundError, PermissionError):
                self.put(PROBE_KEY, b"alive")
                self.files.cat_file(f"{self.root}/{PROBE_KEY}")

    def check(self) -> None:
        """Raises UnavailableError unless a write would be taken. It tries one only if none has shown that lately."""
        self.ping()
        if time.monotonic() - self._written_at > WRITE_PROVES_FOR_S:
            self.put(key := f"probes/{os.urandom(8).hex()}", bytes(PROBE_BYTES))
            self.remove([key])

    def remove(self, keys: Sequence[str]) -> None:
        with self._reached():
            for key in keys:
                with suppress(FileNotFoundError):
                    self.files.rm_file(f"{self.root}/{key}")

    @contextmanager
    def _reached(self) -> Iterator[None]:
        try:
            yield
        except self.failures as error:
            cause = getattr(error, "strerror", None) or str(error) or "no reply"
            raise UnavailableError(f"The archive can't be used: {cause}. Check its space and its address.") from error


def open_archive(url: str) -> Archive:
    """A folder, or `s3://bucket/prefix` with the usual `AWS_…` variables."""
    if url.startswith("s3://"):
        from aiohttp import ClientError as TransportError
        from botocore.exceptions import BotoCoreError, ClientError

        # With more than one part at a time, s3fs asks for an object's size before each read.
        options = {"max_concurrency": 1, "use_listings_cache": False, "skip_instance_cache": True}
        files, root = fsspec.url_to_fs(url, config_kwargs=S3_PATIENCE, **options)
        files.retries = S3_ATTEMPTS
        return Archive(files, root.rstrip("/"), (OSError, BotoCoreError, ClientError, TransportError))
    if "://" in url and not url.startswith("file://"):
        raise InputError("TOOLWEAR_ARCHIVE_URL is neither a folder nor s3://bucket/prefix. Give one of those.")
    return Archive(LocalFileSystem(), str(Path(url.removeprefix("file://")).expanduser().resolve()))


def _write_durably(path: Path, data: bytes | memoryview) -> None:
    _make_folder(path.parent)
    # A crash must not leave half a file under a name that an earlier answer relies on.
    partial = path.with_name(f"{os.urandom(8).hex()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError:
        partial.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    """A new name is durable only once its folder is."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
