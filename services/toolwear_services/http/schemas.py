"""The bodies of calls and replies, for validation and for the OpenAPI document."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, field_validator

from toolwear.errors import InputError
from toolwear.passes import LAST_PASS, LONGEST_NAME, read_name
from toolwear.words import Action, ChangeReason


def _name(text: str, info: ValidationInfo) -> str:
    try:
        return read_name(info.field_name or "name", text)
    except InputError as error:
        raise ValueError(str(error).rstrip(".")) from None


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


def _example(example: dict[str, Any]) -> ConfigDict:
    return ConfigDict(extra="forbid", json_schema_extra={"examples": [example]})


_TOOL = {"process": "demo-milling", "tool": "mill-3/T17"}


class ToolBody(BaseModel):
    process: Name
    tool: Name = Field(description="Unique within the process, across all machines.")
    edge: Count | None = Field(None, description="Which life of the tool. Left out, the current one.")


class PassBody(ToolBody):
    model_config = _example(
        _TOOL
        | {"pass": 12, "machine": "mill-3", "tool_age_s": 450, "settings": {"rake_deg": 12, "spindle_rpm": 1061}}
        | {"signals": {"bending_x": [0.1, 0.3], "bending_y": [0.2, 0.1]}}
    )
    number: Count = Field(alias="pass", description="Counted from 1 on a new edge, recorded or not.")
    machine: MaybeName = None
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


class MeasurementBody(ToolBody):
    model_config = _example(_TOOL | {"edge": 1, "pass": 12, "wear_um": 240})
    number: CountFromZero | None = Field(None, alias="pass", description="Left out, the edge's last. 0 is before any.")
    wear_um: list[Amount] | None = Field(description="One reading, or one a flute. Null withdraws it.")

    @field_validator("wear_um", mode="before", json_schema_input_type=Amount | list[Amount] | None)
    @classmethod
    def _as_flutes(cls, value: Any) -> Any:
        return value if value is None or isinstance(value, list) else [value]


class ChangeBody(ToolBody):
    model_config = _example(_TOOL | {"edge": 1, "reason": "worn"})
    reason: ChangeReason


class Paging(BaseModel):
    # A misspelt filter would otherwise list more than was meant.
    model_config = ConfigDict(extra="forbid")
    cursor: str | None = Field(None, description="`next` of the page before.")
    limit: int = Field(100, ge=1, le=1000, description="Items a page.")

    def filters(self) -> dict[str, Any]:
        return self.model_dump(exclude={"cursor", "limit"})


class PassesQuery(Paging):
    process: MaybeName = None
    tool: MaybeName = None
    edge: Count | None = None


class ToolsQuery(Paging):
    process: MaybeName = None
    tool: MaybeName = None
    machine: MaybeName = None
    action: Annotated[Action | None, BeforeValidator(_blank_as_none)] = None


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


class Assessment(BaseModel):
    process: str
    tool: str
    edge: int
    number: int = Field(alias="pass", description="As of now, the last pass that was recorded or measured.")
    machine: str | None
    ended_at: str | None
    received_at: str | None
    model: str
    limit_um: float
    action: Action
    reasons: list[Reason]
    wear_um: Interval | None
    condition: Condition | None
    next_pass: NextPass | None
    remaining_passes: Interval | None
    rise: Any = Field(None, description="How far signals and indicators have risen over the edge's own beginning.")
    explain: Any = Field(None, description="With `?explain=true`: what each member of the model said, and its weight.")


class Assessments(BaseModel):
    items: list[Assessment]
    next: str | None = Field(description="Send it as `cursor` for the next page. Null on the last.")


class Change(BaseModel):
    process: str
    tool: str
    changed: bool = Field(description="False if the edge had ended before, or has no passes.")
    edge: int | None = Field(description="The edge that has ended, now or before.")
    reason: ChangeReason | None
    current_edge: int = Field(description="Where the tool's next pass goes.")


class ProcessItem(BaseModel):
    """Also holds the other keys of `process.yaml`."""

    model_config = ConfigDict(extra="allow")
    process: str
    model: str
    trained: bool
    needs: list[str] = Field(description="What is lacking before a model can be trained.")
    limit_um: float
    sample_rate_hz: float | None
    channels: list[str]
    indicators: list[str]
    settings: list[str]
    simulated: bool


class Processes(BaseModel):
    items: list[ProcessItem]
    next: str | None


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
