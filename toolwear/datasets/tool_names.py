"""A tool's name within a title, a heading or a file's name."""

import functools
import re
from collections.abc import Sequence

from toolwear.text.names import key

_USUAL = r"(?:tool|cutter|werkzeug|wz|t)(?: ?no\.?)?[ _#-]{0,2}\d+(?:[-.]\d+)?"
_PREFIX = re.compile(r"^(?:tool|cutter|insert|werkzeug|wz|case|t)(?:no)?#?(?=\d)")


class ToolNames:
    """Finds names such as T01 or Tool 3, the known ones, and those that differ from a known one in their numbers."""

    def __init__(self, known: Sequence[str] = ()) -> None:
        self.known = known
        self.known_as = functools.cache(self._known_as)
        shapes = {re.sub(r"\d+", r"\\d+", re.escape(name)) for name in known if re.search(r"[^\W\d]", name)}
        shapes = {re.sub(r"(\\?[ _-])?\\d\+", lambda _: r"[ _-]?\d+", shape) for shape in shapes}
        pattern = "|".join([*sorted(shapes, key=len, reverse=True), _USUAL])
        compiled = re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])", re.IGNORECASE)
        self.search, self.fullmatch = compiled.search, compiled.fullmatch

    def _known_as(self, name: str) -> str | None:
        """The one known tool that is spelled alike: `t1`, `T01`, `Tool 1` and `1` are, unless two of them are known."""
        for spelling in (str, key, _bare):
            if len(alike := [each for each in self.known if spelling(each) == spelling(name)]) == 1:
                return alike[0]
        return None


def _bare(name: str) -> str:
    return re.sub(r"(?<!\d)0+(?=\d)", "", _PREFIX.sub("", key(name)))
