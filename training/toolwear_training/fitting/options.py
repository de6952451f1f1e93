"""Checking options from params.yaml against the signature of the function that takes them."""

import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import msgspec

from toolwear.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=1)]
Positive = Annotated[float, msgspec.Meta(gt=0)]


def checked(function: Callable[..., Any], options: Mapping[str, Any], name: str) -> dict[str, Any]:
    """The options, each of the type of its keyword-only parameter. Others pass only into `**options`."""
    parameters = inspect.signature(function).parameters.values()
    known = {each.name: each for each in parameters if each.kind is each.KEYWORD_ONLY}
    fields: list[Any] = [
        (key, each.annotation, each.default)[: 2 if each.default is each.empty else 3] for key, each in known.items()
    ]
    strict = all(each.kind is not each.VAR_KEYWORD for each in parameters)
    try:
        typed = msgspec.convert(options, msgspec.defstruct(name, fields, kw_only=True, forbid_unknown_fields=strict))
    except msgspec.ValidationError as error:
        raise InputError(f"params.yaml, {name}: {error}. It takes: {', '.join(known) or 'no options'}.") from error
    return {**options, **msgspec.structs.asdict(typed)}
