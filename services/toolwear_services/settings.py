"""What the environment sets, and the limits of one gateway."""

import ipaddress
import math
import os
from pathlib import Path

from toolwear.errors import InputError

MAX_PASS_BYTES = 128 * 2**20
MAX_JSON_VALUES = 10_000_000
MAX_JSON_FIELDS = 10_000
MAX_OTHER_BYTES = 100_000
MAX_WAITING_CALLS = 128
MAX_WAITING_BYTES = 256 * 2**20
BODY_PATIENCE_S = 30
RETRY_AFTER_S = 1


def workspace() -> Path:
    return Path(os.environ.get("TOOLWEAR_WORKSPACE") or ".")


def api_keys() -> tuple[str, ...]:
    return tuple(key for part in os.environ.get("TOOLWEAR_API_KEYS", "").split(",") if (key := part.strip()))


def service_key() -> str | None:
    """What the gateway shows to inner services that it reaches over TCP."""
    return os.environ.get("TOOLWEAR_SERVICE_KEY", "").strip() or None


def keep_signals_s() -> float | None:
    """None keeps them for ever."""
    text = os.environ.get("TOOLWEAR_KEEP_SIGNALS_DAYS", "").strip()
    if not text:
        return None
    try:
        days = float(text)
    except ValueError:
        days = math.nan
    if not days >= 0:
        raise InputError(f"TOOLWEAR_KEEP_SIGNALS_DAYS is {text}. Give a number of days, or unset it to keep all.")
    return days * 86_400


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"
