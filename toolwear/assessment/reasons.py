"""Every reason that an answer can give, and the action that it calls for."""

from dataclasses import dataclass

from toolwear.words import Action

REASONS: dict[str, Action] = {
    "limit_passed": "change_now",
    "judged_broken": "change_now",
    "judged_worn": "change_now",
    "tool_missing": "change_now",
    "limit_risk": "change_now",
    "life_risk": "change_now",
    "life_reached": "change_now",
    "extension_used": "change_now",
    "trial_unanswered": "change_now",
    "trial_done": "change_now",
    "readings_reach_limit": "change_now",
    "rise_limit": "change_now",
    "change_pending": "change_now",
    "edge_broken": "change_now",
    "reading_doubted": "inspect",
    "count_doubted": "inspect",
    "edge_doubted": "inspect",
    "age_doubted": "inspect",
    "change_suspected": "inspect",
    "change_doubted": "inspect",
    "step": "inspect",
    "envelope": "inspect",
    "signals_disagree": "inspect",
    "signal_lost": "inspect",
    "signal_frozen": "inspect",
    "passes_missing": "inspect",
    "model_objects": "inspect",
    "reading_due": "inspect",
    "unfamiliar_settings": "inspect",
    "unfamiliar_signals": "inspect",
    "unfamiliar_age": "inspect",
    "age_missing": "inspect",
    "machine_changed": "inspect",
    "trial_check": "inspect",
    "limit_near": "plan_change",
    "no_model": "no_advice",
    "life_missing": "no_advice",
    "no_passes": "no_advice",
    "model_disagrees": "continue",
    "worth_measuring": "continue",
    "bad_signal": "continue",
    "seen_late": "continue",
    "measured": "continue",
    "simulated": "continue",
}
"""Most urgent first. Those for `continue` are only remarks."""

_RANKS = {code: rank for rank, code in enumerate(REASONS)}


@dataclass(frozen=True)
class Reason:
    code: str
    message: str

    @property
    def rank(self) -> int:
        return _RANKS[self.code]
