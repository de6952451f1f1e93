"""Bytes under a key, in a folder or a bucket: the signals of passes as they came, and model bundles."""

import os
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


@dataclass(frozen=True)
class Archive:
    files: fsspec.AbstractFileSystem
    root: str
    failures: tuple[type[Exception], ...] = (OSError,)

    def put(self, key: str, data: bytes | memoryview) -> None:
        """Returns once the bytes would survive a power cut."""
        with self._reached():
            if isinstance(self.files, LocalFileSystem):
                _write_durably(Path(self.root, key), data)
            else:
                # read_timeout doesn't cover the wait for a server that takes the connection and never the body.
                self.files.pipe_file(f"{self.root}/{key}", bytes(data), timeout=5 + len(data) / 1e6)

    def get(self, key: str) -> bytes | None:
        with self._reached(), suppress(FileNotFoundError):
            return self.files.cat_file(f"{self.root}/{key}")
        return None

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

        files, root = fsspec.url_to_fs(
            url, config_kwargs=S3_PATIENCE, use_listings_cache=False, skip_instance_cache=True
        )
        files.retries = 1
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
    _sync_folder(path.parent)


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(exist_ok=True)
        _sync_folder(folder.parent)


def _sync_folder(folder: Path) -> None:
    """A new name is durable only once its folder is."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
