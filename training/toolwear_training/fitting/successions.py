"""Pairs of passes in a row: what forecasters learn from and are scored on."""

from collections.abc import Iterator

from toolwear.features.cut import Samples
from toolwear_training.life import Life


def successions(life: Life) -> Iterator[tuple[int, Samples, Samples]]:
    """Where both have a sound lead channel: the first one's index, and the end of each one's steady cut."""
    for index, (now, following) in enumerate(zip(life.excerpts, life.excerpts[1:], strict=False)):
        consecutive = life.observations[index + 1].number == life.observations[index].number + 1
        if consecutive and now is not None and following is not None:
            yield index, now[1], following[1]
