"""What the environment sets, and the limits of one gateway."""

import functools
import ipaddress
import re
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from toolwear.errors import InputError

MAX_PASS_BYTES = 128 * 2**20
MAX_JSON_VALUES = 10_000_000
MAX_JSON_FIELDS = 10_000
MAX_OTHER_BYTES = 100_000
MAX_WAITING_CALLS = 128
MAX_WAITING_BYTES = 256 * 2**20
BODY_PATIENCE_S = 30
RETRY_AFTER_S = 1

PREFIX = "TOOLWEAR_"


def _listed(text: str) -> list[str]:
    return [part for part in text.split(",") if part.strip()]


def _urls(text: str) -> list[str]:
    """An Apprise URL may itself hold commas."""
    return re.split(r"[\s,]+(?=[\w+-]+://)", text.strip(" \t\n,"))


Urls = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_urls), Field(validate_default=False, repr=False)]
Keys = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_listed), Field(validate_default=False, repr=False)]
Secret = Annotated[str | None, Field(repr=False)]
Address = Annotated[str | None, Field(pattern=r"^https?://[^/\s]\S*$", description="an address, as http://HOST:PORT")]


class Settings(BaseSettings):
    """Each field is a variable, in capitals after `TOOLWEAR_`. A description says what a wrong value should be."""

    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, str_strip_whitespace=True, frozen=True)

    workspace: Path = Path()
    admin_keys: Keys = ()
    api_keys: Keys = ()
    read_keys: Keys = ()
    keep_signals_days: float | None = Field(default=None, ge=0, description="a number of days, or unset it to keep all")
    featurizer_url: Address = None
    forecast_url: Address = None
    classify_url: Address = None
    service_key: Secret = None
    webhook_url: Address = None
    webhook_secret: Secret = None
    notify_urls: Urls = ()
    public_url: Address = "http://localhost:3000"

    @property
    def keys(self) -> tuple[str, ...]:
        """All that may read."""
        return self.admin_keys + self.api_keys + self.read_keys

    def url_of(self, service: str) -> str | None:
        """The address of an inner service that runs alone."""
        return getattr(self, f"{service}_url")

    @model_validator(mode="after")
    def _require_secrets(self) -> Self:
        if (self.featurizer_url or self.forecast_url or self.classify_url) and not self.service_key:
            raise InputError(
                "Inner services that are named by address need TOOLWEAR_SERVICE_KEY. Set it here and there."
            )
        if self.webhook_url and not self.webhook_secret:
            raise InputError("TOOLWEAR_WEBHOOK_URL needs TOOLWEAR_WEBHOOK_SECRET, to sign what is posted. Set it.")
        for name, keys in (("API", self.api_keys), ("ADMIN", self.admin_keys)):
            if set(keys) & set(self.read_keys):
                raise InputError(
                    f"A key of TOOLWEAR_READ_KEYS is in TOOLWEAR_{name}_KEYS too, and could write. Remove it there."
                )
        return self


@functools.cache
def current() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        # The message never repeats the value, which may hold a secret.
        wanted = Settings.model_fields[name].description or "plain text"
        raise InputError(f"{PREFIX}{name.upper()} can't be used. Give {wanted}.") from None


@functools.lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback
    except ValueError:
        return host == "localhost"
