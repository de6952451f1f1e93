"""Which features each part of the fold reads. They depend on the model alone, so they are worked out once for each."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

from toolwear.assessment.lives import feature_names
from toolwear.features.profile import CUT_S, SAMPLES, profile_names
from toolwear.models.estimator import NEXT
from toolwear.models.matrix import INDICATOR
from toolwear.models.model import Model

MOST_WATCHED_INDICATORS = 8
"""Once a model knows which follow wear best. In a long list, the many that tell nothing outvote a chip."""
RECORD = (SAMPLES, CUT_S)
_TEETH = ("bands/{}/between_teeth", "bands/{}/per_tooth", "statistics/{}/std")


@dataclass(frozen=True)
class Names:
    loads: tuple[str, ...]
    """Each channel's RMS and the indicators; then three features for each channel's imbalance."""
    profiles: tuple[str, ...]
    lives: tuple[str, ...]
    every: tuple[str, ...]


_NAMES: WeakKeyDictionary[Model, Names] = WeakKeyDictionary()


def names_of(model: Model) -> Names:
    if not (names := _NAMES.get(model)):
        loads, profiles = _loads(model), profile_names(model.process.channels)
        lives = feature_names(model.bundle.lives)
        every = dict.fromkeys([*loads, *profiles, *RECORD, *lives, *_of_members(model)])
        names = _NAMES[model] = Names(loads, profiles, lives, tuple(every))
    return names


def _loads(model: Model) -> tuple[str, ...]:
    process, estimator = model.process, model.bundle.estimator
    channels = [*process.channels, *process.resultants]
    indicators = [INDICATOR + name for name in process.indicators]
    followed = estimator.inputs.followed.names if estimator else feature_names(model.bundle.lives)
    if len(indicators) > MOST_WATCHED_INDICATORS:
        indicators = [name for name in followed if name in indicators][:MOST_WATCHED_INDICATORS] or indicators
    teeth = [part.format(channel) for part in _TEETH for channel in channels] if process.teeth else []
    return (*(f"statistics/{channel}/rms" for channel in channels), *indicators, *teeth)


def _of_members(model: Model) -> tuple[str, ...]:
    estimator = model.bundle.estimator
    if not estimator:
        return ()
    raw = estimator.inputs.raw
    forecast = (NEXT + name for name in raw if name.startswith("window_"))
    return (*estimator.screen.names, *estimator.inputs.followed.names, *raw, *forecast)
