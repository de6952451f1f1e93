"""What the drift check finds, in fields and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from toolwear.drift.reference import FEWEST_VALUES, WINDOW_PASSES
from toolwear.drift.shifts import ColumnComparison
from toolwear.text.names import listing

Status = Literal["drifting", "stable", "too_few_passes"]
Direction = Literal["up", "down"]


@dataclass(frozen=True, kw_only=True)
class Shift:
    """A column that has moved. `observed` and `expected` are medians over the window, in the channel's unit."""

    kind: Literal["shift"] = "shift"
    machine: str | None
    channel: str
    quantity: str
    direction: Direction
    observed: float
    expected: float
    score: float
    message: str


@dataclass(frozen=True, kw_only=True)
class BadSignal:
    """A channel or indicator that has one fault in `share` of the window."""

    kind: Literal["bad_signal"] = "bad_signal"
    machine: str | None
    channel: str
    fault: str
    share: float
    message: str


@dataclass(frozen=True)
class NewSetting:
    """Passes with such a setting are compared with nothing. `value` is the latest."""

    machine: str | None
    setting: str
    value: float | str | None
    passes: int

    @property
    def message(self) -> str:
        return f"{self.setting} is new in {self.passes} passes: {self.value!r}."


@dataclass(frozen=True)
class Verdict:
    passes: int
    features: tuple[Shift | BadSignal, ...] = ()
    """All that makes the status `drifting`."""
    missing: tuple[BadSignal, ...] = ()
    """What has stopped arriving. No value is no drift."""
    new_settings: tuple[NewSetting, ...] = ()
    not_counted: tuple[str, ...] = ()
    """A sentence on each column that has moved and is no drift."""
    not_compared: tuple[str, ...] = ()
    """A sentence on each machine or channel that has too few passes to be compared."""
    not_watched: tuple[str, ...] = ()
    """The channels and indicators that are checked for faults alone."""
    compared: Sequence[tuple[str | None, ColumnComparison]] = field(default=(), compare=False)
    """Each with its machine."""

    @property
    def status(self) -> Status:
        if self.features:
            return "drifting"
        return "stable" if self.compared else "too_few_passes"

    @property
    def scores(self) -> Mapping[str, float]:
        """Of each channel that was compared: its largest distance, in thresholds."""
        scores: dict[str, float] = {}
        for _, each in self.compared:
            scores[each.column.channel] = max(scores.get(each.column.channel, 0), round(each.score, 3))
        return scores

    @property
    def summary(self) -> str:
        moved = [each for each in self.features if isinstance(each, Shift)]
        bad = [each for each in self.features if isinstance(each, BadSignal)]
        found: dict[str, Sequence[Shift | BadSignal]] = {
            "Moved away from the training data": moved,
            "Bad signals": bad,
            "No longer arriving": self.missing,
        }
        sentences = [f"{words}: {_named(findings)}." for words, findings in found.items() if findings]
        if self.status == "drifting":
            return " ".join(["Drifting.", *sentences])
        if self.status == "stable":
            return " ".join([f"Stable: no drift in the latest {self.passes} passes.", *sentences])
        need = f"a model of two or more tools with sensors, {WINDOW_PASSES} passes, and {FEWEST_VALUES} of them"
        return " ".join([f"No verdict yet. It takes {need} at ages and settings that the model knows.", *sentences])

    def reply(self) -> dict[str, Any]:
        """The fields of `GET /v1/drift` and `toolwear drift --json`."""
        given = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "compared"}
        return {"status": self.status, "summary": self.summary, **given, "scores": self.scores}


def combined(verdicts: Sequence[Verdict]) -> Verdict:
    """Several machines drift if any one does."""
    lists: dict[str, Any] = {
        name: tuple(each for verdict in verdicts for each in getattr(verdict, name))
        for name in ("features", "missing", "new_settings", "not_counted", "not_compared", "compared")
    }
    not_watched = verdicts[0].not_watched if verdicts else ()
    return Verdict(sum(verdict.passes for verdict in verdicts), not_watched=not_watched, **lists)


def on_machine(machine: str | None, sentence: str) -> str:
    return f"{machine}: {sentence}" if machine else sentence


def _named(findings: Sequence[Shift | BadSignal]) -> str:
    return listing(
        dict.fromkeys(f"{each.channel} on {each.machine}" if each.machine else each.channel for each in findings)
    )
