"""Checking options from params.yaml against the signature of the function that takes them."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Annotated, Any

import msgspec

from toolwear.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]


def checked(function: Callable[..., Any], options: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The options, each of the type of its keyword-only parameter. Others pass only into `**options`."""
    struct = _struct_of(function)
    try:
        typed = msgspec.convert(options, struct)
    except msgspec.ValidationError as error:
        known = ", ".join(struct.__struct_fields__) or "no options"
        raise InputError(f"params.yaml, {name}: {error}. It takes: {known}.") from error
    return {**options, **msgspec.structs.asdict(typed)}


@cache
def _struct_of(function: Callable[..., Any]) -> type[msgspec.Struct]:
    parameters = inspect.signature(function).parameters.values()
    fields: list[Any] = [
        (each.name, each.annotation) if each.default is each.empty else (each.name, each.annotation, each.default)
        for each in parameters
        if each.kind is each.KEYWORD_ONLY
    ]
    takes_others = any(each.kind is each.VAR_KEYWORD for each in parameters)
    return msgspec.defstruct("Options", fields, kw_only=True, forbid_unknown_fields=not takes_others)
