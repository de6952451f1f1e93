"""How worn a cutting tool is, what its next pass will bring and when to change it."""

import importlib
import os
from typing import TYPE_CHECKING, Any

from toolwear.errors import InputError, ToolwearError

if TYPE_CHECKING:
    from toolwear.client import Client
    from toolwear.offline import load

__all__ = ["Client", "InputError", "ToolwearError", "load"]

# These libraries report usage unless told not to before their import.
os.environ.update(
    BENTOML_DO_NOT_TRACK="True",
    DO_NOT_TRACK="1",
    DVC_NO_ANALYTICS="1",
    EVIDENTLY_DISABLE_TELEMETRY="1",
    ORT_DISABLE_TELEMETRY="1",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
)

_LAZY = {"Client": "toolwear.client", "load": "toolwear.offline"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'toolwear' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)
