"""How worn a cutting tool is, what its next pass will bring and when to change it."""

import importlib
from typing import TYPE_CHECKING, Any

from toolwear.errors import InputError, ToolwearError

if TYPE_CHECKING:
    from toolwear.client import Client
    from toolwear.offline import load

__version__ = "0.3.0"
__all__ = ["Client", "InputError", "ToolwearError", "load"]

_LAZY = {"Client": "toolwear.client", "load": "toolwear.offline"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'toolwear' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
