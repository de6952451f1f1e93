"""Miner's rule: each pass does damage at the rate of its settings, machine and operation, and the damage adds up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct

from toolwear.models.member import Floats
from toolwear.models.settings import word_of
from toolwear.passes import Pass

PoolName = Literal["machine", "operation"]

MEMORY_PASSES = 10
"""The passes to come are taken to do damage at the mean rate of about so many of the latest."""


@dataclass(frozen=True)
class Pool:
    """A random effect. It has a term for each level that training saw, and a last one for any other."""

    name: PoolName
    levels: tuple[str, ...]
    """A pass that names none has the level ""."""
    shares: np.ndarray
    """Of training's work, for each term. The terms are centred on them."""

    def terms(self, passes: Sequence[Pass]) -> Floats:
        """A row a pass. Where training saw one level only, a pass that names none is taken to be of that one."""
        places = {level: place for place, level in enumerate(self.levels)} | ({"": 0} if len(self.levels) == 1 else {})
        chosen = [places.get(level_of(pass_, self.name), len(self.levels)) for pass_ in passes]
        return np.eye(len(self.shares))[chosen] - self.shares


def level_of(pass_: Pass, name: PoolName) -> str:
    """A process may also list the machine or the operation among its settings."""
    return word_of(pass_.settings.get(name, getattr(pass_, name)))


class Damage(Struct, frozen=True):
    """Of one edge, with a row a pass. The unit is the age that the edge would have at training's mean terms."""

    totals: np.ndarray
    """The terms, integrated over the damage; then the damage; then the age."""
    recent: np.ndarray
    """The damage and the age, with each pass fading over `MEMORY_PASSES`."""

    @property
    def mean_terms(self) -> Floats:
        return self.totals[:, :-2] / self.totals[:, -2:-1]

    @property
    def mean_rate(self) -> Floats:
        return self.totals[:, -2] / self.totals[:, -1]

    @property
    def recent_rate(self) -> Floats:
        return self.recent[:, 0] / self.recent[:, 1]

    def after(self, row: int) -> "Damage":
        return Damage(self.totals[row][None], self.recent[row][None])


def add_damage(since: Damage | None, effects: Floats, terms: Floats, steps: Floats) -> Damage:
    """After each of these passes, which add `steps` to the age. A pass's rate is `exp(-effects . terms)`."""
    done = steps * np.exp(-terms @ effects)
    totals = np.concatenate([terms * done[:, None], done[:, None], steps[:, None]], axis=1).cumsum(axis=0)
    (damage, age), kept, recent = since.recent[-1].tolist() if since else (0.0, 0.0), 1 - 1 / MEMORY_PASSES, []
    for more_damage, step in zip(done.tolist(), steps.tolist(), strict=True):
        damage, age = kept * damage + more_damage, kept * age + step
        recent.append((damage, age))
    return Damage(totals + since.totals[-1] if since else totals, np.array(recent))
