"""Who goes first among a gateway's threads. Other gateways may still overtake them, which the store notices."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar
from weakref import WeakValueDictionary

from toolwear.store.errors import OvertakenError

Result = TypeVar("Result")

ATTEMPTS = 8
PATIENCE_S = 20
"""A call that has waited so long for its tool gets 503, and frees its thread before a client's time-out."""
GIVE_WAY_FOR_S = 0.02
"""At each pause. It is enough for a call, and leaves long work a fifth of the time however many calls there are."""


class Turns:
    """The calls for one tool run one at a time. Long work does too, and pauses for the calls of other tools.

    Python runs one thread at a time, and hands over only every 5 ms. A call lets go at each of its dozen queries, so
    beside a thread that never pauses it would take ten times as long.
    """

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[tuple[str, str], threading.Lock] = WeakValueDictionary()
        self._long_work = threading.Lock()
        self._in_a_hurry: set[int] = set()
        self._changed = threading.Condition()

    def take(self, process: str, tool: str, attempt: Callable[[], Result]) -> Result:
        """Run `attempt` in the tool's turn, and again if another gateway overtakes it."""
        with self._changed:
            lock = self._locks.setdefault((process, tool), threading.Lock())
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

    @contextmanager
    def at_length(self) -> Iterator[None]:
        """For work that takes long, and calls `give_way` every few milliseconds."""
        self._hurry(False)
        with self._long_work:
            yield

    def give_way(self) -> None:
        with self._changed:
            if threading.get_ident() not in self._in_a_hurry:
                self._changed.wait_for(lambda: not self._in_a_hurry, GIVE_WAY_FOR_S)

    def _hurry(self, hurrying: bool) -> None:
        with self._changed:
            if hurrying:
                self._in_a_hurry.add(threading.get_ident())
            else:
                self._in_a_hurry.discard(threading.get_ident())
                self._changed.notify_all()
