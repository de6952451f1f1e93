"""What replies hold, for the OpenAPI document and for the columns of CSV. No reply is built through these models."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from toolwear.store.log import JournalKind
from toolwear.words import Action, Basis, ChangeReason, Judged


class Interval(BaseModel):
    """The median, and the 5th and 95th percentiles."""

    estimate: float | None
    low: float | None
    high: float | None


class Condition(BaseModel):
    label: Literal["minor", "medium", "severe"]
    probabilities: dict[str, float]


class NextPass(BaseModel):
    wear_um: Interval | None
    condition: Condition | None


class Reason(BaseModel):
    code: str
    message: str


class Shadow(BaseModel):
    """What the learned model would advise, while the fixed life does."""

    action: Action
    basis: Basis | None
    change_in_passes: int | None


class Assessment(BaseModel):
    """What can't be known is null. An answer that an earlier version stored lacks the fields that are not required."""

    process: str
    tool: str
    edge: int
    number: int = Field(alias="pass", description="As of now, the last pass that was recorded or measured.")
    id: str | None = Field(None, description="The pass's id, if it came with one.")
    machine: str | None
    ended_at: str | None
    received_at: str | None
    operation: str | None = None
    tool_age_s: float | None = None
    life_used: float | None = Field(None, description="The share of the fixed life that is used. Null with none.")
    model: str
    limit_um: float | None
    action: Action
    reasons: list[Reason]
    basis: Basis | None = Field(None, description="What the advice rests on. Null with `no_advice`.")
    change_in_passes: int | None = Field(None, description="Passes until `change_now`: the number to plan by.")
    change_in_s: float | None = Field(None, description="The same in seconds of cutting.")
    change_at: str | None = Field(None, description="The same by the clock, at the pace of the tool's last passes.")
    wear_um: Interval | None
    condition: Condition | None
    next_pass: NextPass | None
    remaining_passes: Interval | None
    remaining_s: Interval | None = None
    shadow: Shadow | None = None
    rise: Any = Field(None, description="How far signals and indicators have risen over the edge's own beginning.")
    loads: Any = Field(None, description="Each load's `percent` in this pass, and its taught limits `low` and `high`.")
    stale: bool = Field(False, description="True in a list while the row awaits a new model or new rules.")
    machine_status: str | None = Field(None, description="In a list, while the machine is `silent` or `not_counting`.")
    explain: Any = Field(None, description="With `?explain=true`: what each member of the model said, and its weight.")


class Paged(BaseModel):
    next: str | None = Field(description="Send it as `cursor` for the next page. Null on the last.")


class Assessments(Paged):
    items: list[Assessment]


class EdgeReading(BaseModel):
    number: int = Field(alias="pass")
    entry: int = Field(description="By which a correction names it, in `replaces`.")
    at: str
    by: str | None
    wear_um: float = Field(description="Of the worst flute.")
    flutes_um: list[float]
    confirmed: bool
    doubted: bool
    estimate_um: float | None = Field(description="What the answer to that pass had said.")


class EdgeJudgement(BaseModel):
    number: int = Field(alias="pass")
    entry: int
    at: str
    by: str | None
    judged: Judged


class EdgeItem(BaseModel):
    process: str
    tool: str
    edge: int
    machine: str | None
    running: bool
    passes: int = Field(description="The number of its last pass.")
    tool_age_s: float | None
    life_used: float | None
    started_at: str | None
    ended_at: str | None
    reason: ChangeReason | None
    action: Action
    basis: Basis | None
    first_change_now: int | None = Field(
        description="The first pass after which the advice was `change_now`, as it would be without corrected mistakes."
    )
    first_shadow_change_now: int | None
    life_passes: int | None = Field(description="The passes that it lasted, if it was found worn out or broken.")
    warned: bool = Field(description="A pass had been answered with `plan_change` or `change_now` by then.")
    is_whole: bool = Field(description="False if it was put in used, or passes went uncounted.")
    readings: list[EdgeReading]
    judgements: list[EdgeJudgement]


class Edges(Paged):
    items: list[EdgeItem]


class JournalItem(BaseModel):
    done_at: str = Field(description="When it was posted.")
    at: str = Field(description="When it happened.")
    by: str | None
    key: str | None = Field(description="Names the key that was used, without revealing it.")
    entry: int = Field(description="Its number in the tool's log.")
    corrects: int | None = Field(description="The entry that it takes back.")
    kind: JournalKind
    process: str
    tool: str
    edge: int | None = Field(description="The edge and the pass are as they were numbered then.")
    number: int | None = Field(alias="pass")
    id: str | None
    detail: dict[str, Any] = Field(description="What was done, with all that it took back.")


class Journal(Paged):
    items: list[JournalItem]


class Renaming(BaseModel):
    process: str
    tool: str = Field(description="The new name.")
    changed: bool
    detail: str


class Change(BaseModel):
    process: str
    tool: str
    changed: bool = Field(description="False if there was nothing to do.")
    edge: int | None = Field(description="The edge that has ended, now or before.")
    reason: ChangeReason | None
    current_edge: int = Field(description="Where the tool's next pass goes.")
    detail: str = Field(description="What was done, or why nothing was.")


class Problem(BaseModel):
    """RFC 9457."""

    type: str = Field(examples=["urn:toolwear:problem:invalid"])
    title: str
    status: int
    detail: str
    field: str | None
    remedy: str
    request_id: str | None
    edges: list[int] = Field([], description="With `which-edge`: those to choose from.")
