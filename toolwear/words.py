"""The closed lists of words that users meet, each defined once."""

from typing import Literal, get_args

Action = Literal["change_now", "inspect", "plan_change", "no_advice", "continue"]
ACTIONS: tuple[Action, ...] = get_args(Action)
"""Most urgent first."""

Basis = Literal["fixed_life", "lives", "wear"]
"""What advice rests on: the plant's own count, a model learned from judgements, or one learned from readings."""

Judged = Literal["good", "worn", "broken"]
JUDGED: tuple[Judged, ...] = get_args(Judged)

ChangeReason = Literal["worn", "broken", "scheduled", "other"]

Condition = Literal["minor", "medium", "severe"]
CONDITIONS: tuple[Condition, ...] = get_args(Condition)
"""Least worn first."""


def is_calmer(action: str, *, than: str) -> bool:
    return ACTIONS.index(action) > ACTIONS.index(than)
