"""An edge under the model of lives: its state, and the passes that it has left. docs/lives.md has the formulae."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from toolwear.assessment.outlook import HIGH, LOW, MEDIAN, MOST_PASSES, Outlook
from toolwear.assessment.policy import current_lives, policy_of
from toolwear.assessment.recent import median_of
from toolwear.features.baseline import Operation, median, settings_of
from toolwear.models.clock import LEAST_STEP, Age, count_age
from toolwear.models.damage import Damage, add_damage
from toolwear.models.health_index import Signs, rises_of
from toolwear.models.lives import RISKS, LifeModel, Rule
from toolwear.models.member import Floats
from toolwear.models.model import Model
from toolwear.passes import Pass

LEAST_BEST_SHARE = 0.2
"""The default risk. A lower estimate would tell of fewer passes left than there are before the change."""
WEAR_WEIGHT_POWER = 4
"""Wear's weight in the passes left is its share of the limit to this power. Far from the limit, its course says less
of the life than other edges' lives do. On real tools any power from 3 to 6 does about as well."""
WEAR_VETO_ODDS = 4.0
"""No quantile of the passes left is more than wear's own at so many times its odds: the median is at most wear's 80%.
So a high reading counts at once, however long other edges lasted."""
NEAR_PASSES = 2
"""Once wear alone would call for the change within so many passes, lives don't put it off: the notice would be lost."""

_RISKS = np.array(RISKS)
_ROUNDING = 1e-9


class LifeState(Struct, frozen=True):
    age: Age
    count: int
    """The place in `LifeModel.counts` of the edge's first settings."""
    next_cut: float
    """The age that the next pass adds."""
    survived_age: float
    """The age at which it was last seen within its life."""
    damage: Damage
    survived_damage: float
    operations: tuple[Operation, ...]
    window: np.ndarray
    """A row of `Signs` for each of the latest passes that had a health index, NaN while there are fewer."""
    lives: np.ndarray
    chances: np.ndarray
    """`LifeModel.lives_after` of all the above. It is read several times for each answer."""


class ByAge(Struct, frozen=True):
    """An outlook from a distribution of the age at which the life ends."""

    state: LifeState
    lives: Floats
    """Ascending."""
    chances: Floats
    """That the life is shorter than each."""

    def passes_left(self, share: float) -> int | None:
        """That quantile of the passes that can still be cut within life. None if it is over a million."""
        return _whole(self.passes_to_end(share))

    def outlasts(self, passes: int, share: float) -> bool:
        """Whether `passes_left` is more than that."""
        return self.passes_to_end(share) >= passes + 1

    def is_due(self, risk: float) -> bool:
        """Whether `passes_left` is 0."""
        return not self.outlasts(0, risk)

    def passes_to_end(self, share: float) -> float:
        """With its fraction, and negative once that quantile of the life lies in the past."""
        after_next = float(np.interp(share, self.chances, self.lives)) - self.state.age.age - self.state.next_cut
        return 1 + after_next / max(self.state.age.age_a_pass, 1e-9)

    def estimate(self) -> int | None:
        return self.passes_left(self.best_share)

    @property
    def best_share(self) -> float:
        """The quantile with the least expected error, which is the mean of |told - true| / life over a life's passes.

        A pass counts for 1 / life in that mean, so this is the median, under weights of 1 / life², of the lives that
        have not ended yet. It is never above the plain median, since nobody has seen that this one has not.
        """
        lives, age = self.lives, self.state.age.age
        weights = (self.chances[1:] - self.chances[:-1]) * (lives[1:] > age) / lives[1:] ** 2
        below = weights.cumsum()
        share = float(np.interp(below[-1] / 2, below, self.chances[1:]))
        return min(max(share, LEAST_BEST_SHARE), MEDIAN)


class ByWear(Struct, frozen=True):
    """Wear alone says whether the edge ends within the horizon. Further ahead, the model of lives is its partner.

    Each quantile of the life is then a geometric mean of theirs, in which wear weighs more as it nears the limit.
    """

    wear: Outlook
    limit_um: float
    horizon_passes: int
    partner: ByAge | None

    def passes_left(self, share: float) -> int | None:
        by_wear = self.wear.passes_within(self.limit_um, 1 - share)
        left = self._blended(by_wear, share, share)
        return min(left, by_wear) if left and by_wear and by_wear < self.horizon_passes + NEAR_PASSES else left

    def outlasts(self, passes: int, share: float) -> bool:
        """A quick test that `passes_left` is more than that: it is so by both, and so by their mean."""
        by_wear = self.wear.quantile_um(1 - share, passes + 1) <= self.limit_um
        return by_wear and (not self.partner or self.partner.outlasts(passes, share))

    def is_due(self, risk: float) -> bool:
        """Whether `passes_left` is 0, which wear alone decides."""
        return self.wear.quantile_um(1 - risk, 1) > self.limit_um

    def estimate(self) -> int | None:
        by_wear = self.wear.passes_within(self.limit_um, MEDIAN)
        if not self.partner:
            return by_wear
        # The partner errs short because it doubts the life, and the nearer the limit, the less of that doubt is left.
        cautious = self.partner.best_share
        return self._blended(by_wear, MEDIAN, cautious + self._wear_weight * (MEDIAN - cautious))

    @property
    def _wear_weight(self) -> float:
        return min(self.wear.wear_um / self.limit_um, 1) ** WEAR_WEIGHT_POWER

    def _blended(self, by_wear: int | None, wear_share: float, partner_share: float) -> int | None:
        if not self.partner or (by_wear is not None and by_wear < self.horizon_passes):
            return by_wear
        cut, weight = self.partner.state.age.number, self._wear_weight
        # A life ends some way into the first pass that is not within it. Wear that levels off foresees no end at all.
        farthest = max(self.partner.passes_to_end(1), 0)
        life_by_wear = cut + (farthest if by_wear is None else min(by_wear + 0.5, farthest))
        life_by_lives = cut + max(self.partner.passes_to_end(partner_share), 0)
        left = _whole(life_by_wear**weight * life_by_lives ** (1 - weight) - cut + _ROUNDING)

        chance_within = (1 - wear_share) / (1 - wear_share + WEAR_VETO_ODDS * wear_share)
        if left is None or self.wear.quantile_um(chance_within, left) > self.limit_um:
            left = self.wear.passes_within(self.limit_um, chance_within)
        return left if left is None else max(left, self.horizon_passes)


LifeOutlook = ByAge | ByWear


def feature_names(lives: LifeModel | None) -> tuple[str, ...]:
    return lives.gauge.names if lives and lives.gauge else ()


def lived_through(lives: LifeModel, state: LifeState | None, passes: Sequence[Pass], values: Floats) -> list[LifeState]:
    """The state after each of these passes, with no inspection between them. Only the last can be advanced.

    `values` has a row a pass and a column for each of `feature_names`, NaN where missing.
    """
    ages = count_age(lives.clock, state.age if state else None, passes)
    count, survived_age = (state.count, state.survived_age) if state else (lives.count_at(passes[0].settings), 0.0)
    steps = np.maximum(ages.age - np.append(state.age.age if state else 0.0, ages.age[:-1]), LEAST_STEP)
    before, survived_damage = (state.damage, state.survived_damage) if state else (None, 0.0)
    damage = add_damage(before, lives.regression.coefficients[1:], lives.terms(ages.settings, passes), steps)
    operations, window = (state.operations, state.window) if state else ((), _no_signs(lives))
    smooth = np.full((len(passes), len(Signs._fields)), np.nan)
    if health_index := lives.gauge:
        # A sensor that is dead reads 0, which would pass for a load that never rises.
        values = np.where((values == 0) & (health_index.usual_baseline != 0), np.nan, values)
        rises = rises_of(operations, health_index.window_passes, list(map(settings_of, passes)), ages.age, values)
        operations = rises.operations
        smooth, window = _smoothed(window, np.concatenate(health_index.read(rises, ages.age), axis=1))
    numbers = np.array([[pass_.number] for pass_ in passes])
    ends, chances = lives.lives_after(damage, numbers, survived_damage, Signs(*smooth.T[:, :, None]))

    states = []
    for at, (pass_, age, pace) in enumerate(zip(passes, ages.age.tolist(), ages.age_a_pass.tolist(), strict=True)):
        next_cut = (pass_.next_cut_s if lives.clock.in_seconds else None) or pace
        now = Age(pass_.number, age, pace, ages.last.settings_by_age)
        seen = (survived_age, damage.after(at), survived_damage)
        states.append(LifeState(now, count, next_cut, *seen, operations, window, ends[at], chances[at]))
    return states


def survived(lives: LifeModel, state: LifeState) -> LifeState:
    """After a judgement of `good`, or a reading within the limit."""
    done, signs = float(state.damage.totals[0, -2]), Signs(*median(state.window)[:, None, None])
    ends, chances = lives.lives_after(state.damage, np.array([[state.age.number]]), done, signs)
    return replace(state, survived_age=state.age.age, survived_damage=done, lives=ends[0], chances=chances[0])


def life_outlook(model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    """The best that is known of the passes left, whichever rule advises. None if nothing has been learned."""
    return outlook_by("wear" if wear else "lives", model, state, wear)


def advising_outlook(model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    """The outlook of the learned rule that did best on held-out tools. Advice and its shadow are read from this."""
    rule = policy_of(model).rule
    return outlook_by(rule, model, state, wear) if rule else None


def outlook_by(rule: Rule, model: Model, state: LifeState | None, wear: Outlook | None) -> LifeOutlook | None:
    lives = current_lives(model)
    if rule == "count":
        return _by_count(lives, state) if lives and state else None
    by_lives = ByAge(state, state.lives, state.chances) if lives and state else None
    if rule == "lives":
        return by_lives
    return ByWear(wear, model.process.limit_um, model.process.horizon_passes, by_lives) if wear else None


def remaining_passes(outlook: LifeOutlook) -> dict[str, int | None]:
    """The estimate and its 90% interval."""
    return {"estimate": outlook.estimate(), "low": outlook.passes_left(LOW), "high": outlook.passes_left(HIGH)}


def _no_signs(lives: LifeModel) -> Floats:
    return np.full((lives.gauge.window_passes if lives.gauge else 1, len(Signs._fields)), np.nan)


def _smoothed(window: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """For each pass, the median of a window of the latest signs that have a health index; and the last such window."""
    has_index = np.isfinite(signs[:, 0])
    series = np.concatenate([window, signs[has_index]])
    windows = series[np.arange(len(window))[:, None] + has_index.cumsum()]
    return median_of(windows), windows[:, -1]


def _by_count(lives: LifeModel, state: LifeState) -> ByAge:
    """An edge that was seen to be good has survived that share of the risk."""
    ages = lives.counts[state.count].ages
    survived_risk = np.interp(state.survived_age, ages, _RISKS, left=0.0)
    return ByAge(state, np.interp(survived_risk + (1 - survived_risk) * _RISKS, _RISKS, ages), _RISKS)


def _whole(passes: float) -> int | None:
    return max(int(passes), 0) if passes <= MOST_PASSES else None
