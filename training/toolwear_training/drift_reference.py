"""What a bundle remembers of its training passes, for the drift check."""

from collections.abc import Sequence
from typing import Any

from toolwear.datasets.process import Process
from toolwear_training.lives import Life


def fit_reference(process: Process, lives: Sequence[Life]) -> dict[str, Any] | None:
    return None
