"""Several libraries report their use unless the environment tells them not to before they are imported."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

SWITCHES = {
    "BENTOML_DO_NOT_TRACK": "True",
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "EVIDENTLY_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def switch_off() -> None:
    """For toolwear's own programs, and the children that they start."""
    os.environ.update(SWITCHES)


@contextmanager
def switched_off() -> Iterator[None]:
    """For an import by the library, which leaves its host's environment as it found it."""
    before = {name: os.environ[name] for name in SWITCHES if name in os.environ}
    switch_off()
    try:
        yield
    finally:
        for name in SWITCHES:
            os.environ.pop(name, None)
        os.environ.update(before)
