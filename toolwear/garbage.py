"""Python's garbage collector, as toolwear's own programs set it."""

import atexit
import gc

OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""At Python's 700, a fifth of the time of a start, or of a long fold, goes on looking for cycles."""


def collect_seldom() -> None:
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The last collection would walk every imported library, to free what the exit frees.
