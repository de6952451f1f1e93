"""Checks each process on a timer and on request."""

from collections.abc import Callable

from toolwear.models.model import Model
from toolwear.store import Store


class Monitor:
    def __init__(self, store: Store, serving: Callable[[str], Model]) -> None:
        self.store, self.serving = store, serving

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass
