"""Posts the outbox to the plant's webhook, signed as Standard Webhooks says: at least once, and in order for a tool."""

import base64
import binascii
import hmac
import math
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from toolwear.errors import InputError
from toolwear.store import notifications, outbox
from toolwear.store.database import Database
from toolwear.store.outbox import Message
from toolwear_services.logs import log
from toolwear_services.settings import is_loopback

SHORTEST_KEY_BYTES = 16
CONNECT_TIMEOUT_S = 5
TIMEOUT_S = 15
CLAIMED_FOR_S = CONNECT_TIMEOUT_S + TIMEOUT_S
"""If a gateway dies, another sends after this."""
FIRST_WAIT_S = 1
LONGEST_WAIT_S = 30
"""Advice goes stale quickly, so a receiver that is back should not wait long for it."""
LONGEST_PAUSE_S = 86_400
"""The most that a receiver's Retry-After is granted."""
GIVE_UP_AFTER_S = 3 * 86_400
"""Long enough for a receiver that is down over a weekend."""
MESSAGES_AT_ONCE = 50


def signing_key(secret: str) -> bytes:
    try:
        encoded = secret.removeprefix("whsec_")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) < SHORTEST_KEY_BYTES:
        raise InputError(
            f"TOOLWEAR_WEBHOOK_SECRET is not whsec_ and {SHORTEST_KEY_BYTES} or more random bytes in Base64. "
            "Make one with: echo whsec_$(openssl rand -base64 32)"
        )
    return key


def signed_headers(key: bytes, message_id: str, payload: str, sent_at: int) -> dict[str, str]:
    signature = hmac.digest(key, f"{message_id}.{sent_at}.{payload}".encode(), "sha256")
    return {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(sent_at),
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }


class Courier:
    """Every gateway has one. Each message is claimed in the database before it is sent, so no two send it at once."""

    def __init__(self, database: Database, url: str, secret: str) -> None:
        self._database, self._url, self._key = database, url, signing_key(secret)
        self._receiver = notifications.receiver_name(f"{url} {secret}")
        timeout = httpx.Timeout(TIMEOUT_S, connect=CONNECT_TIMEOUT_S)
        self._http = httpx.Client(timeout=timeout, trust_env=not is_loopback(httpx.URL(url).host))

    def deliver_due(self) -> None:
        """Until none is due, or one fails: a receiver that is down gets one attempt a call, however many wait."""
        while messages := outbox.due(self._database, MESSAGES_AT_ONCE):
            for message in messages:
                if notifications.is_paused(self._database, self._receiver):
                    self._give_up_if_old(message, "is paused")
                    return
                if outbox.claim(self._database, message, for_s=CLAIMED_FOR_S) and not self._deliver(message):
                    return

    def _deliver(self, message: Message) -> bool:
        failure = self._post(message)
        if failure is None:
            outbox.remove(self._database, message)
            return True
        if not self._give_up_if_old(message, failure):
            log.warning(f"The webhook {failure}. The message waits.", extra=_fields(message))
            wait_s = min(FIRST_WAIT_S * 2 ** min(message.attempts, 10), LONGEST_WAIT_S)
            outbox.postpone(self._database, message, by_s=wait_s)
        return False

    def _give_up_if_old(self, message: Message, failure: str) -> bool:
        if is_old := time.time() - message.created_at > GIVE_UP_AFTER_S:
            log.error(f"The webhook {failure}, and the message is given up.", extra=_fields(message))
            outbox.remove(self._database, message)
        return is_old

    def _post(self, message: Message) -> str | None:
        """What went wrong, if anything. It never holds the address, which may have a token in it."""
        headers = signed_headers(self._key, message.message_id, message.payload, int(time.time()))
        try:
            # Only the status is read, so that no reply can be too long. A redirect is not followed.
            with self._http.stream("POST", self._url, content=message.payload, headers=headers) as reply:
                if reply.is_success:
                    return None
        except httpx.HTTPError as error:
            return f"gave no reply ({type(error).__name__})"
        if reply.status_code == httpx.codes.GONE:
            notifications.pause(self._database, self._receiver, math.inf)
            return "answered 410 Gone, and gets nothing more until its address or its secret is changed"
        if wait_s := _retry_after_s(reply.headers.get("retry-after", "")):
            notifications.pause(self._database, self._receiver, min(wait_s, LONGEST_PAUSE_S))
        return f"answered {reply.status_code}"


def _retry_after_s(header: str) -> float:
    """It holds seconds or a date. 0 if it holds neither."""
    with suppress(ValueError, OverflowError):
        return float(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - time.time()
    return 0


def _fields(message: Message) -> dict[str, dict[str, str]]:
    return {"fields": {"process": message.process, "tool": message.tool, "webhook_id": message.message_id}}
