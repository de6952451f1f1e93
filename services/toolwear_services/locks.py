"""The locks among a gateway's threads. Other gateways may still overtake them, which the store notices."""

import threading
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakValueDictionary

from toolwear.store.errors import OvertakenError

Result = TypeVar("Result")

ATTEMPTS = 8
PATIENCE_S = 20
"""A call that has waited so long for its tool gets 503, and frees its thread before a client's time-out."""
GIVE_WAY_FOR_S = 0.02
"""At each pause. It is enough for a call, and leaves long work a fifth of the time however many calls there are."""


class ToolLocks:
    """The calls for one tool run one at a time. Long work pauses for the calls of other tools.

    Python runs one thread at a time, and hands over only every 5 ms. A call lets go at each of its dozen queries, so
    beside a thread that never pauses it would take ten times as long.
    """

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._in_a_hurry: set[int] = set()
        self._changed = threading.Condition()

    def run(self, tool: str, attempt: Callable[[], Result]) -> Result:
        """Run `attempt` under the lock of the tool's name, and again if another gateway overtakes it."""
        with self._changed:
            lock = self._locks.setdefault(tool, threading.Lock())
        if not lock.acquire(timeout=PATIENCE_S):
            raise OvertakenError
        try:
            self._hurry(True)
            for _ in range(ATTEMPTS - 1):
                try:
                    return attempt()
                except OvertakenError:
                    continue
            return attempt()
        finally:
            self._hurry(False)
            lock.release()

    def give_way(self) -> None:
        """Long work calls this every few milliseconds, and waits for the calls that are not long work."""
        self._hurry(False)
        with self._changed:
            self._changed.wait_for(lambda: not self._in_a_hurry, GIVE_WAY_FOR_S)

    def _hurry(self, hurrying: bool) -> None:
        with self._changed:
            if hurrying:
                self._in_a_hurry.add(threading.get_ident())
            else:
                self._in_a_hurry.discard(threading.get_ident())
                self._changed.notify_all()
