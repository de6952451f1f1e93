"""Which rule advises, why, and what data would change that. It is read from the bundle under today's process.yaml."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from toolwear.models.lives import LifeModel, Rule
from toolwear.models.model import Model
from toolwear.words import Basis


@dataclass(frozen=True)
class Say:
    basis: Basis | None
    """What advises. None if nothing can."""
    learned: Basis | None
    """The best of what was learned, whether or not it advises."""
    why: str
    needs: tuple[str, ...]
    rule: Rule | None = None
    """The rule behind `learned`."""


_SAYS: WeakKeyDictionary[Model, Say] = WeakKeyDictionary()


def say_of(model: Model) -> Say:
    if model not in _SAYS:
        _SAYS[model] = _decided(model)
    return _SAYS[model]


def current_lives(model: Model) -> LifeModel | None:
    """The model of lives, unless readings taught it and the limit has changed since."""
    return model.bundle.lives if model.bundle.evidence.limit_um in (None, model.process.severe_above_um) else None


def _decided(model: Model) -> Say:
    learned: Basis | None = "wear" if model.bundle.estimator else "lives" if model.bundle.lives else None
    rule: Rule | None = "wear" if model.bundle.estimator else "lives" if model.bundle.lives else None
    if model.process.has_fixed_life:
        return Say("fixed_life", learned, "No model has beaten the fixed life yet.", model.bundle.needs, rule)
    return Say(learned, learned, "There is no fixed life.", model.bundle.needs, rule)
