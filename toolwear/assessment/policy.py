"""Which rule advises, why, and what data would change that. It is read from the bundle under today's process.yaml."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from toolwear.assessment.backtest import LEAST_ENDED_TO_PROVE, Comparison, compare, fixed_stop, proposal, stop_at
from toolwear.assessment.proposals import Proposal
from toolwear.assessment.risk import DEFAULT_RISK, risk_of_rule
from toolwear.models.lives import LifeModel, Rule, TriedEdge
from toolwear.models.model import Model
from toolwear.process import Process
from toolwear.words import Basis

NAMES: dict[Rule, str] = {"wear": "the model of wear", "lives": "the model of lives", "count": "the best count"}

_BASES: dict[Rule, Basis] = {"wear": "wear", "lives": "lives", "count": "lives"}
_WEIGHED = "With unused life weighed against overruns,"
_LOWER_RISKS = (0.15, 0.1, 0.05, 0.02, 0.01)


@dataclass(frozen=True)
class Policy:
    basis: Basis | None
    """What advises. None if nothing can."""
    rule: Rule | None
    """The best of what was learned, whether or not it advises."""
    why: str
    needs: tuple[str, ...] = ()
    proposal: Proposal | None = None
    """A better fixed life, by training's edges."""
    risk: float = DEFAULT_RISK
    """The risk in force for that rule."""

    @property
    def proposed_life(self) -> dict[str, Any] | None:
        return self.proposal.changes if self.proposal else None

    def needs_with(self, proposal: Proposal | None) -> list[str]:
        return [proposal.message, *self.needs] if proposal else list(self.needs)

    @property
    def learned(self) -> Basis | None:
        return _BASES[self.rule] if self.rule else None


_POLICIES: WeakKeyDictionary[Model, Policy] = WeakKeyDictionary()


def policy_of(model: Model) -> Policy:
    if model not in _POLICIES:
        _POLICIES[model] = _decided(model)
    return _POLICIES[model]


def current_lives(model: Model) -> LifeModel | None:
    """The model of lives, unless readings taught it under another limit.

    Lives that ended at a lower limit than today's err on the safe side, and serve on where there is nothing else.
    """
    if not _limit_has_moved(model):
        return model.bundle.lives
    raised = model.process.limit_um > (model.bundle.evidence.limit_um or math.inf)
    return model.bundle.lives if raised and not model.bundle.estimator else None


def _limit_has_moved(model: Model) -> bool:
    """So that it would have ended some training edge at another pass."""
    then_um, now_um = model.bundle.evidence.limit_um or math.inf, model.process.limit_um
    return then_um != now_um and model.bundle.evidence.highest_um > min(then_um, now_um)


def _decided(model: Model) -> Policy:
    process, edges = model.process, model.bundle.evidence.edges
    rules: list[Rule] = []
    if model.bundle.estimator and process.severe_above_um:
        rules.append("wear")
    if current_lives(model):
        rules.append("lives")
    if len(rules) > 1 and _against(process, edges, "lives", "wear").beyond_chance:
        rules.reverse()

    if process.has_fixed_life:
        policy = _beside_fixed_life(process, edges, rules)
    elif rules:
        policy = _beside_count(process, edges if "lives" in rules else (), rules)
    else:
        remedy = "Give the count at which you change tools today, as `life_passes`, on its page or in the tool list."
        policy = Policy(None, None, "Nothing advises: there is no fixed life, and no model yet.", (remedy,))

    needs = [*model.bundle.needs, *policy.needs]
    if _limit_has_moved(model):
        needs.append(
            "The limit has changed since lives were learned from readings. The next training learns them anew."
        )
    elif (proposed := proposal(process, edges)) and (proposed.factor > 1 or policy.basis == "fixed_life"):
        policy = replace(policy, proposal=proposed)
    return replace(policy, needs=tuple(needs), risk=risk_of_rule(process, edges, policy.rule))


def _beside_fixed_life(process: Process, edges: Sequence[TriedEdge], rules: Sequence[Rule]) -> Policy:
    """The policy of a process with a fixed life. That advises until a model beats it in the backtest."""
    if not rules:
        return Policy("fixed_life", None, "The fixed life advises, since no model has been trained yet.")
    results = {rule: against_fixed_life(process, edges, rule) for rule in rules}
    rule = next((rule for rule in rules if results[rule].proves_itself), rules[0])
    result, name = results[rule], NAMES[rule]
    if process.shadow:
        verdict = "has beaten it" if result.proves_itself else "has not beaten it"
        why = f"The fixed life advises, since `shadow` is set. {name.capitalize()} {verdict}{_figures(result)}."
        return Policy("fixed_life", rule, why, ("Remove `shadow` to let it advise.",) if result.proves_itself else ())
    if result.proves_itself:
        why = f"{name.capitalize()} advises, since it beat the fixed life by more than chance would{_figures(result)}."
        return Policy(_BASES[rule], rule, why)
    why = f"The fixed life advises, since {name} has not beaten it"
    if not result.edges:
        return Policy("fixed_life", rule, f"{why}.", ("Train again, to try the model against the fixed life.",))
    if result.overruns_more:
        need = _lower_risk(process, edges, rule) or _more_data(result)
        return Policy("fixed_life", rule, f"{why} at no more overruns{_figures(result)}.", (need,))
    return Policy("fixed_life", rule, f"{why} by more than chance would{_figures(result)}.", (_more_data(result),))


def _beside_count(process: Process, edges: Sequence[TriedEdge], rules: Sequence[Rule]) -> Policy:
    """The policy of a process with no fixed life. A model or the best count advises: whichever did better."""
    results = {rule: _against(process, edges, rule, "count") for rule in rules}
    rule = next((rule for rule in rules if results[rule].gain >= 0), None)
    if rule is None:
        result = results[rules[0]]
        why = f"The best count advises. {_WEIGHED} {NAMES[rules[0]]} did worse{_figures(result)}."
        return Policy("lives", "count", why, (_more_data(result),))
    result, why = results[rule], f"{NAMES[rule].capitalize()} advises"
    if result.proves_itself:
        return Policy(
            _BASES[rule], rule, f"{why}, since it beat the best count by more than chance would{_figures(result)}."
        )
    if result.edges:
        why += f". {_WEIGHED} it did no worse than the best count, but it has not proved itself{_figures(result)}."
    else:
        why += ", since there is no fixed life. It has not been tried against a count."
    return Policy(_BASES[rule], rule, why, (_more_data(result),))


def against_fixed_life(process: Process, edges: Sequence[TriedEdge], rule: Rule) -> Comparison:
    """The rule runs no edge more than `extend_percent` past the fixed life."""

    def stop(edge: TriedEdge, *, extended: bool = False) -> float:
        return fixed_stop(process, edge.cut_s, edge.operations, extended=extended)

    edges = [edge for edge in edges if rule in edge.stops and math.isfinite(stop(edge))]
    fixed, longest = np.array([stop(edge) for edge in edges]), [stop(edge, extended=True) for edge in edges]
    risk = risk_of_rule(process, edges, rule)
    return compare(risk, edges, np.minimum(_stops(process, edges, rule, risk), longest), fixed)


def _against(process: Process, edges: Sequence[TriedEdge], rule: Rule, baseline: Rule) -> Comparison:
    """Both at one risk, which is that of wear if it takes part."""
    edges = [edge for edge in edges if rule in edge.stops and baseline in edge.stops]
    risk = risk_of_rule(process, edges, baseline if baseline == "wear" else rule)
    return compare(risk, edges, _stops(process, edges, rule, risk), _stops(process, edges, baseline, risk))


def _stops(process: Process, edges: Sequence[TriedEdge], rule: Rule, risk: float) -> np.ndarray:
    return np.array([stop_at(edge.stops[rule], risk, process.horizon_passes) for edge in edges])


def _lower_risk(process: Process, edges: Sequence[TriedEdge], rule: Rule) -> str | None:
    in_force = risk_of_rule(process, edges, rule)
    for risk in _LOWER_RISKS:
        if risk < in_force and against_fixed_life(replace(process, risk=risk), edges, rule).proves_itself:
            return f"With `risk: {risk:g}` it beat the fixed life at no more overruns, and would advise."
    return None


def _more_data(result: Comparison) -> str:
    if result.ended < LEAST_ENDED_TO_PROVE:
        return f"A model can prove itself once {LEAST_ENDED_TO_PROVE} edges have ended worn, broken or past the limit."
    if result.ended < result.edges / 2:
        return "A retired edge can't show that it would have lasted longer. A trial runs a few on until they are worn."
    return "More edges that are judged or measured when they are changed would tell which rule is better."


def _figures(result: Comparison) -> str:
    if not result.edges:
        return ""
    own, baseline = result.own, result.baseline
    used = f"it used {own.life_used:.0%} of life against {baseline.life_used:.0%}"
    if not result.ended:
        return f": on {result.edges} held-out edges, none of which ended, {used}"
    overran = f"overran {own.overruns} of them against {baseline.overruns}"
    if own.overruns <= baseline.overruns and own.overrun_passes > baseline.overrun_passes:
        overran += f", but by {own.overrun_passes} passes in all against {baseline.overrun_passes}"
    return f": on the {result.ended} of {result.edges} held-out edges that ended, {used}, and {overran}"
