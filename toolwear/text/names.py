"""Names as people type them: the same whatever their case, spacing or punctuation."""

import difflib
import functools
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

_Named = TypeVar("_Named")


@functools.lru_cache(maxsize=4096)
def _key(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold().replace("μ", "u")
    return re.sub(r"[\s_()\[\]:\u200b\ufeff]+|-(?=\w)|\.(?!\d)", "", folded)


def key(name: str) -> str:
    """What two spellings of one name share: `Wear (µm)`, `wear_um` and `WearUm` all give `wearum`."""
    return _key(name[:256])


def best_matches(candidates: Sequence[_Named], *tests: Callable[[_Named], bool]) -> list[_Named]:
    """The candidates that pass the first test which any of them passes. Give the strictest test first."""
    return next((matches for fits in tests if (matches := list(filter(fits, candidates)))), [])


def fill_right(row: Iterable[str]) -> list[str]:
    """Each heading repeated in the empty cells to its right, as if it were merged across them."""
    filled = [""]
    for cell in row:
        filled.append(cell or filled[-1])
    return filled[1:]


def suggestion(name: str, known: Iterable[str], question: str = "Did you mean") -> str:
    """` Did you mean ...?`, or nothing when no known name is close."""
    by_key = {key(each): each for each in known}
    close = difflib.get_close_matches(key(name), by_key, n=1)
    return f" {question} {by_key[close[0]]}?" if close else ""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    words = [str(name)[:60] for name in names]
    return ", ".join(words[:most]) + (f" and {len(words) - most} more" if len(words) > most else "")


def counted(count: int, noun: str) -> str:
    """`1 tool`, `2 tools`, `3 passes`."""
    return f"{count} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def quoted(value: object) -> str:
    """A user's value for a message: short, and without control characters."""
    return repr(str(value)[:40])
