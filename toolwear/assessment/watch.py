"""The checks of a pass that come before any model reads it: its age, its record, its loads and their course.

A pass is stored as it came. What is doubted here is only kept from the models, so a correction is a new fold.
"""

import math
import zlib
from collections.abc import Mapping
from statistics import median

import numpy as np
from msgspec import Struct, field

from toolwear.assessment.ages import Ages, check_age
from toolwear.assessment.alarms import Alarm
from toolwear.assessment.envelope import Envelope, watch_envelope
from toolwear.assessment.load_limits import Limits, lasting_rises
from toolwear.assessment.loads import Loads, Rise, lasting_rise_of, watch_loads
from toolwear.assessment.names import RECORD, names_of
from toolwear.features.baseline import same_operation, settings_of
from toolwear.models.matrix import FeatureMatrix
from toolwear.models.model import Model
from toolwear.models.training_range import TrainingRange

LENGTH_FACTOR = 4.0
"""A record may be this much shorter than a short one of training, or longer than a long one."""
OWN_LENGTH_FACTOR = 8.0
"""The same against the median of the edge's own last records, where training has none."""
OWN_LENGTHS = 5
TELLING_VALUES = 4
"""Two real cuts don't agree in this many different values to the last digit."""
KEPT_FINGERPRINTS = 16
"""A recorder that is stuck may go round a few old records, and not only repeat the last."""
AFTER_AIR = {"after air": "yes"}
"""The models take a baseline for each set of settings. With this one added, an air cut's baseline is left behind."""


class Watch(Struct, frozen=True):
    ages: Ages = field(default_factory=Ages)
    loads: Loads = field(default_factory=Loads)
    envelope: Envelope = field(default_factory=Envelope)
    limits: Limits = field(default_factory=Limits)
    """A judgement between two passes changes them, so the fold moves them on, and not `watch_passes`."""
    lengths: tuple[float, ...] = ()
    """Of the last records, in samples."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """Of the last pass."""
    idle_passes: int = 0
    """How many passes in a row have shown no cut."""
    fingerprints: tuple[int, ...] = ()
    """Of the last passes' loads."""
    frozen: bool = False
    """The last pass had the very values of one of those."""
    odd: bool = False
    """The last pass broke with those before it. Its sensors count only if the next pass bears them out."""

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        return self.loads.alarms + self.envelope.alarms


def watch_passes(model: Model, watch: Watch, matrix: FeatureMatrix) -> tuple[list[Watch], FeatureMatrix]:
    """The watch after each pass, and the passes as the models may read them: without what is doubted."""
    names, usual, channels, watches = names_of(model), training_range_of(model), model.process.channels, []
    passes, values = list(matrix.passes), matrix.values.copy()
    load_values, profiles = matrix.select(names.loads), matrix.select(names.profiles)
    loads = watch_loads(watch.loads, names.loads, passes, load_values)
    envelopes = watch_envelope(watch.envelope, channels, passes, profiles)
    for at, record in enumerate(matrix.select(RECORD).tolist()):
        pass_, faults = passes[at], matrix.faults[at]
        samples, cut_s = (each if each > 0 else None for each in record)
        if samples and has_unusual_length(samples, usual, watch.lengths):
            faults, cut_s = {**dict.fromkeys(channels, "unusual_length"), **faults}, None
        fingerprint = zlib.crc32(load_values[at].tobytes())
        watch = Watch(
            ages=check_age(watch.ages, pass_, usual.cut_s, cut_s),
            loads=loads[at],
            envelope=envelopes[at],
            lengths=(*watch.lengths, samples)[-OWN_LENGTHS:] if samples else watch.lengths,
            faults=faults,
            idle_passes=watch.idle_passes + 1 if "no_cut" in faults.values() else 0,
            fingerprints=(*watch.fingerprints, fingerprint)[-KEPT_FINGERPRINTS:],
            frozen=fingerprint in watch.fingerprints and _is_telling(load_values[at].tolist() + profiles[at].tolist()),
            odd=any(alarm.since == pass_.number for alarm in loads[at].alarms),
        )
        if watch.odd or _has_yet_to_cut(watch.loads) or "unusual_length" in faults.values():
            values[at] = np.nan
        if watch.ages.lost_s:
            passes[at] = pass_.replace(tool_age_s=watch.ages.age_s(pass_.number))
        if any(same_operation(each, settings_of(pass_)) for each in watch.loads.after_air):
            passes[at] = passes[at].replace(settings={**pass_.settings, **AFTER_AIR})
        watches.append(watch)
    return watches, FeatureMatrix(passes, matrix.names, values, matrix.faults)


def lasting_rise(model: Model, watch: Watch) -> Rise | None:
    """The load that has stayed farthest above the edge's beginning. It may be None until half way to the rise limit."""
    listed = lasting_rise_of(watch.loads, names_of(model).loads, (model.process.rise_limit_percent or 0) / 2)
    rises = [listed, *(Rise(*each) for each in lasting_rises(watch.limits).items())]
    return max(filter(None, rises), key=lambda rise: rise.percent, default=None)


def training_range_of(model: Model) -> TrainingRange:
    """A bundle of format 1 knows only the mean cut. Its short cut is taken as a third of that, its long as twice."""
    estimator = model.bundle.estimator
    if model.bundle.usual:
        return model.bundle.usual
    if not (estimator and estimator.inputs.clock.in_seconds):
        return TrainingRange()
    mean_s = estimator.inputs.clock.age_a_pass
    return TrainingRange(cut_s=(mean_s / 3, 2 * mean_s))


def has_unusual_length(samples: float, usual: TrainingRange, own: tuple[float, ...] = ()) -> bool:
    if usual.samples:
        return not usual.samples[0] / LENGTH_FACTOR <= samples <= usual.samples[1] * LENGTH_FACTOR
    return len(own) > 1 and not 1 / OWN_LENGTH_FACTOR <= samples / median(own) <= OWN_LENGTH_FACTOR


def _has_yet_to_cut(loads: Loads) -> bool:
    """Whether every load of the operation has been 0 or missing so far."""
    return bool(loads.operations) and all(map(math.isnan, loads.operations[-1].recent[-1].tolist()))


def _is_telling(values: list[float]) -> bool:
    """Whole numbers tell nothing, since a control's loads in percent do repeat."""
    return len({value for value in values if value % 1 > 0}) >= TELLING_VALUES
