"""The bodies and queries of calls, for validation and for the OpenAPI document."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationInfo,
    model_validator,
)

from toolwear.errors import InputError
from toolwear.passes import LAST_PASS, LONGEST_NAME, read_name, read_time
from toolwear.words import Action, ChangeReason, Judged

LONGEST_CUT_S = 10_000_000
MOST_LOADS = 32
MOST_FLUTES = 1000


def _name(text: str, info: ValidationInfo) -> str:
    try:
        return read_name(info.field_name or "name", text)
    except InputError as error:
        raise ValueError(str(error).rstrip(".")) from None


def _time(text: str) -> str:
    try:
        return read_time(text)
    except InputError:
        raise ValueError("Write a date as 2027-01-31, or a time as 2027-01-31T06:12:09Z") from None


def _digits_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _blank_as_none(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number, not true or false")
    return value


Name = Annotated[
    str, Field(min_length=1, max_length=LONGEST_NAME), BeforeValidator(_digits_as_text), AfterValidator(_name)
]
MaybeName = Annotated[Name | None, BeforeValidator(_blank_as_none)]
Count = Annotated[int, Field(ge=1, le=LAST_PASS), BeforeValidator(_not_a_flag)]
CountFromZero = Annotated[int, Field(ge=0, le=LAST_PASS), BeforeValidator(_not_a_flag)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_not_a_flag)]
Seconds = Annotated[float, Field(ge=0, le=LONGEST_CUT_S), BeforeValidator(_not_a_flag)]
Load = Annotated[float, Field(ge=0, le=1e9), BeforeValidator(_not_a_flag)]
Time = Annotated[str, AfterValidator(_time)]
Wear = (
    Annotated[
        Annotated[Amount, Tag("")] | Annotated[list[Amount], Field(max_length=MOST_FLUTES), Tag(" ")],
        Discriminator(lambda value: " " if isinstance(value, list) else ""),
    ]
    | None
)
When = Annotated[
    Time | None,
    BeforeValidator(_blank_as_none),
    Field(description="When it happened, in RFC 3339. Left out, now.", json_schema_extra={"format": "date-time"}),
]


class Strict(BaseModel):
    """An unknown field is usually a misspelling, and a misspelt filter would list more than was meant."""

    model_config = ConfigDict(extra="forbid")


class ToolBody(BaseModel):
    process: Name
    tool: Name
    edge: Count | None = None


class Write(Strict):
    """What every call that changes a tool has."""

    process: MaybeName = Field(None, description="Left out, the tool's process in the tool list.")
    tool: Name = Field(description="Unique within the process, across all machines.")
    by: MaybeName = Field(None, description="Who did it. The journal keeps it.")


class EdgeWrite(Write):
    edge: Count | None = Field(None, description="Which life of the tool. Left out, the current one.")


class PassBody(EdgeWrite):
    number: Count | None = Field(
        None, alias="pass", description="Counted from 1 on a new edge, recorded or not. Left out, the server counts."
    )
    id: MaybeName = Field(
        None, description="Unique for the tool, and needed without `pass`. The same again is a repeat."
    )
    cut_s: Seconds | None = Field(None, description="This cut's own seconds. The server adds them up to the age.")
    next_cut_s: Seconds | None = Field(None, description="The outlook is for a next cut of this length.")
    operation: MaybeName = Field(None, description="The cut that the tool repeats, usually a part program.")
    loads: dict[Name, Load] | None = Field(
        None, max_length=MOST_LOADS, description="The control's loads while the machine fed, in percent."
    )
    control_life: dict[Literal["life_passes", "life_s"], Annotated[Amount, Field(gt=0)]] | None = Field(
        None, description="The limit that the control holds for the tool. It applies where the process has no life."
    )
    machine: MaybeName = Field(None, description="Left out, the tool stays on its last machine.")
    ended_at: str | None = Field(None, description="RFC 3339.", json_schema_extra={"format": "date-time"})
    tool_age_s: Amount | None = Field(None, description="Seconds that the edge has cut, this pass included.")
    sample_rate_hz: Amount | None = Field(None, description="If given, it must be the process's.")
    settings: dict[str, Any] | None = Field(
        None, json_schema_extra={"additionalProperties": {"type": ["number", "string", "null"]}}
    )
    indicators: dict[str, Any] | None = Field(
        None, json_schema_extra={"additionalProperties": {"type": ["number", "null"]}}
    )
    signals: dict[str, Any] | None = Field(
        None,
        description="The samples of each channel. A null sample makes a bad signal, not a bad request.",
        json_schema_extra={"additionalProperties": {"type": "array", "items": {"type": ["number", "null"]}}},
    )

    @model_validator(mode="after")
    def _require_a_name(self) -> Self:
        if self.number is None and self.id is None:
            raise InputError("The field pass is missing. Add it, or send an id and let the server count.", "pass")
        return self


class MeasurementBody(EdgeWrite):
    number: CountFromZero | None = Field(None, alias="pass", description="Left out, the edge's last. 0 is before any.")
    wear_um: Wear = Field(None, description="One reading, or a list with one a flute. Null withdraws it.")
    judged: Judged | None = Field(None, description="In place of `wear_um`: how the edge looked. Null withdraws it.")
    confirm: bool = Field(False, description="The reading is right, however far below the estimate it lies.")
    replaces: Count | None = Field(None, description="The `entry` of the reading or judgement that this corrects.")
    at: When = None

    @model_validator(mode="after")
    def _require_one_kind(self) -> Self:
        given = self.model_fields_set & {"wear_um", "judged"}
        if not given:
            raise InputError("The field wear_um is missing. Add it, or send judged: good, worn or broken.", "wear_um")
        if len(given) > 1 and (self.wear_um is None) == (self.judged is None):
            raise InputError("The call has both wear_um and judged. Send each in a call of its own.", "judged")
        return self

    @property
    def is_judgement(self) -> bool:
        return self.judged is not None or "wear_um" not in self.model_fields_set


class ChangeBody(EdgeWrite):
    reason: ChangeReason
    after_pass: Count | None = Field(None, description="For a change that is posted late: the old edge's last pass.")
    id: MaybeName = Field(None, description="Unique among the tool's changes. The same again does nothing.")
    at: When = None


class GapBody(Write):
    id: MaybeName = Field(None, description="Unique among the tool's gaps. The same again does nothing.")
    missed_s: Amount | None = Field(None, description="The most seconds that the tool may have cut unseen.")
    at: When = None


class CountBody(Write):
    """The running edge has cut so much in all."""

    passes: CountFromZero | None = None
    cut_s: Annotated[Amount, Field(le=1e9)] | None = None
    life_used: Annotated[Amount, Field(le=10)] | None = Field(None, description="As a share of its life: 0.4 for 40%.")
    id: MaybeName = Field(None, description="Unique among the tool's counts. The same again does nothing.")
    at: When = None

    @model_validator(mode="after")
    def _require_one_amount(self) -> Self:
        if sum(each is not None for each in (self.passes, self.cut_s, self.life_used)) != 1:
            raise InputError("Say how much the edge has cut in one way: passes, cut_s or life_used.", "passes")
        return self


class RenameBody(Write):
    to: Name = Field(description="The new name, which no other tool of the process may have.")
    moved: bool = Field(False, description="The cutter went to another pocket or machine, whose last edge has ended.")


class EdgeQuery(Write):
    edge: Count = Field(description="The edge that the change ended.")
    after_pass: Count | None = Field(None, description="If given, it is undone only if the edge ends at this pass.")


class VoidQuery(EdgeWrite):
    number: Count | None = Field(None, alias="pass")
    id: MaybeName = Field(None, description="The pass's id, in place of `edge` and `pass`.")

    @model_validator(mode="after")
    def _require_a_name(self) -> Self:
        if self.number is None and self.id is None:
            raise InputError("The field pass is missing. Name the pass to void, by pass or by id.", "pass")
        return self


class Paging(Strict):
    cursor: str | None = Field(None, description="`next` of the page before.")
    limit: int = Field(100, ge=1, le=1000, description="Items a page.")
    format: Literal["json", "csv"] | None = Field(
        None, description="`csv` gives the whole list, unless `limit` is set."
    )

    def filters(self) -> dict[str, Any]:
        return self.model_dump(exclude={"cursor", "limit", "format", "order"})


class ToolFilters(Paging):
    process: MaybeName = None
    tool: MaybeName = None


class PassesQuery(ToolFilters):
    edge: Count | None = None
    number: Count | None = Field(None, alias="pass")


class ToolsQuery(ToolFilters):
    machine: MaybeName = None
    search: MaybeName = Field(None, description="A part of the machine's or the tool's name, in any letter case.")
    action: Annotated[Action | None, BeforeValidator(_blank_as_none)] = None
    due_within_s: Annotated[Amount | None, BeforeValidator(_blank_as_none)] = Field(
        None, description="Only the tools that will be due within so many seconds by the clock, if they keep working."
    )
    order: Literal["name", "urgency"] = "name"


class EdgesQuery(ToolFilters):
    machine: MaybeName = None
    search: MaybeName = Field(None, description="A part of the machine's or the tool's name, in any letter case.")
    since: Annotated[Time | None, BeforeValidator(_blank_as_none)] = Field(
        None, description="A date or an RFC 3339 time. Edges that ended, or last cut, before it are left out."
    )

    def filters(self) -> dict[str, Any]:
        return super().filters() | {"since": self.since and datetime.fromisoformat(self.since).timestamp()}
