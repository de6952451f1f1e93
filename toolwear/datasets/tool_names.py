"""A tool's name within a title, a heading or a file's name."""

import functools
import re
from collections.abc import Sequence

from toolwear.text.names import key

_USUAL = r"(?:tool|cutter|werkzeug|wz|t)(?: ?no\.?)?[ _#-]{0,2}\d+(?:[-.]\d+)?"
_NO_TEMPER = r"(?!(?<=[2-7]\d{3}[ -])t\d)"
"""The T6 of `6061-T6` is an aluminium's temper."""
_PREFIX = re.compile(r"^(?:tool|cutter|insert|werkzeug|wz|case|t)(?:no)?#?(?=\d)")


class ToolNames:
    """Finds names such as T01 or Tool 3, the known ones, and those that differ from a known one in their numbers."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self.known = known
        self.known_as = functools.cache(self._known_as)
        shapes = {_shape(name) for name in known if re.search(r"[^\W\d]", name)}
        pattern = "|".join([*sorted(shapes, key=len, reverse=True), _USUAL])
        whole_word = re.compile(rf"(?<![^\W_]){_NO_TEMPER}(?:{pattern})(?![^\W_])", re.IGNORECASE)
        self.search, self.match, self.fullmatch = whole_word.search, whole_word.match, whole_word.fullmatch

    def _known_as(self, name: str) -> str | None:
        """The one known tool that is spelled alike: `t1`, `T01`, `Tool 1` and `1` are, unless two of them are known.

        Failing that, the one whose name goes on after it, as a folder's `T1 coated` does.
        """
        for spelling in (str, key, bare_name):
            if len(alike := [each for each in self.known if spelling(each) == spelling(name)]) == 1:
                return alike[0]
        beginnings = ((each, re.match(rf"{_USUAL}\b", each, re.IGNORECASE)) for each in self.known)
        alike = [each for each, match in beginnings if match and bare_name(match[0]) == bare_name(name)]
        return alike[0] if len(alike) == 1 else None


def bare_name(name: str) -> str:
    """`T01` and `Tool 1` both give `1`."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", _PREFIX.sub("", key(name)))


def _shape(name: str) -> str:
    """A pattern for this name with any numbers in it."""
    return r"[ _-]?\d+".join(map(re.escape, re.split(r"[ _-]?\d+", name)))
