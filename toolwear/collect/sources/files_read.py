"""What has been read of a folder's files. A recording is known by its content, since rotation passes its name on."""

from collections import deque
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

import xxhash

from toolwear.collect.recordings.recording import is_text

_MARK_PREFIX = "file:"
_RECENT_FILES = 16
"""So many of the files that were read last are looked for at the beginning of any new one."""
_REWRITTEN_HEAD_BYTES = 4096
"""A binary file's header is written again as the file grows."""


@dataclass(frozen=True)
class File:
    """The mark of a file. Its name is its path within the folder."""

    name: str
    size: int
    modified_ns: int
    inode: int
    """0 where the file system shows none."""
    number: int = 0
    """Its place among the files that were read."""
    content_bytes: int = 0
    """Its size when unpacked."""
    digest: str = ""
    rows: int = 0
    """How many have been read."""
    dated: bool = False
    origin_us: int = 0
    """What is added to its times, if they are no dates."""

    def is_unchanged(self, other: "File | None") -> bool:
        return other is not None and (self.size, self.modified_ns) == (other.size, other.modified_ns)


class FilesRead:
    def __init__(self, marks: Mapping[str, Any]) -> None:
        self._by_name: dict[str, File] = {}
        self._by_inode: dict[int, File] = {}
        self._dated_by_digest: dict[str, File] = {}
        self._recent: deque[File] = deque(maxlen=_RECENT_FILES)
        self._last_number = 0
        files = [File(**mark) for name, mark in marks.items() if name.startswith(_MARK_PREFIX)]
        for file in sorted(files, key=lambda file: file.number):
            self._index(file)

    def has_name(self, name: str) -> bool:
        return name in self._by_name

    def has(self, file: File) -> bool:
        """Whether it was read just as it is, under this name or another."""
        return file.is_unchanged(self._by_name.get(file.name)) or file.is_unchanged(self._by_inode.get(file.inode))

    def beginning_of(self, file: File, content: bytes) -> File | None:
        """The longest file that was read, and that this content begins with.

        Dated rows happened only once, whichever file holds them. Rows with no dates may be another part's that are just
        the same, so they must be in the same file.
        """
        if copied := self._dated_by_digest.get(digest_of(content)):
            return copied
        candidates = [self._by_name.get(file.name), *(each for each in self._recent if each.dated)]
        # With the same content, it may be a new file that got the inode of a deleted one.
        if (renamed := self._by_inode.get(file.inode)) and renamed.content_bytes < len(content):
            candidates.append(renamed)
        read = (each for each in candidates if each and each.rows and each.content_bytes <= len(content))
        longest_first = sorted(read, key=lambda each: each.content_bytes, reverse=True)
        return next((each for each in longest_first if each.digest == digest_of(content[: each.content_bytes])), None)

    def note(self, file: File, beginning: File | None = None) -> dict[str, Any]:
        """Returns the mark to store. That of a file whose name was taken over stays, since it may turn up again."""
        before = self._by_name.get(file.name)
        if before and (before == beginning or not before.rows):
            file = replace(file, number=before.number)
            self._dated_by_digest.pop(before.digest, None)
        else:
            file = replace(file, number=self._last_number + 1)
        self._index(file)
        return {f"{_MARK_PREFIX}{file.number}": asdict(file)}

    def _index(self, file: File) -> None:
        self._by_name[file.name] = file
        if file.inode:
            self._by_inode[file.inode] = file
        if file.dated:
            self._dated_by_digest[file.digest] = file
        self._recent.append(file)
        self._last_number = max(self._last_number, file.number)


def digest_of(content: bytes) -> str:
    head_bytes = 0 if is_text(content) else min(_REWRITTEN_HEAD_BYTES, len(content) // 2)
    return xxhash.xxh3_64_hexdigest(content[head_bytes:])
