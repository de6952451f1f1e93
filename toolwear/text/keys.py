"""Keys that people type, in a YAML file or a JSON body, checked with pydantic.

Each message names the place, the key and a remedy. So a validator's ValueError completes the sentence "the key …".
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, model_validator

from toolwear.errors import InputError
from toolwear.text.names import listing, quoted, suggestion
from toolwear.text.units import unit_of
from toolwear.text.values import as_number, as_utf8, refuse_thousands_point

Location = tuple[str | int, ...]
"""The way to a value through nested keys."""
Where = Callable[[Location], str]
"""Begins the message about a location, as in `process.yaml, line 3`."""

_LARGEST_FILE_BYTES = 2**20
_LONGEST_NAME = 200
_NO_VALUE = (None, "", "~", "null")


class Keys(BaseModel):
    """A set of known keys. One with no value counts as left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _prepare(cls, given: Any) -> Any:
        """Gives each unknown key a hint as its value, since pydantic's error does not say which keys there are."""
        if not isinstance(given, Mapping):
            raise ValueError(f"does not pair keys with values. The keys are {listing(cls.model_fields, 40)}.")
        known = {name: value for name, value in given.items() if name in cls.model_fields}
        hints = {
            name: suggestion(str(name), cls.model_fields) or f" The keys are {listing(cls.model_fields, 40)}."
            for name in given
            if name not in known
        }
        return {name: value for name, value in known.items() if value not in _NO_VALUE} | hints


_Model = TypeVar("_Model", bound=BaseModel)


def validate(model: type[_Model], given: Any, where: Where) -> _Model:
    """The keys as a model. Otherwise an InputError with a line for each problem, and the first key as its field."""
    try:
        return model.model_validate(given)
    except ValidationError as error:
        problems = problems_of(error, where)
        raise InputError("\n".join(problems.values()), ".".join(map(str, next(iter(problems))))) from None


def problems_of(error: ValidationError, where: Where) -> dict[Location, str]:
    problems = {}
    for each in error.errors():
        location = tuple(part for part in each["loc"] if part != "[key]")
        name = ".".join(map(str, location))
        if each["type"] == "extra_forbidden":
            message = f"{quoted(location[-1])} is not a known key.{each['input']}"
        elif each["type"] == "missing":
            message = f"{name} is missing. Add it."
        else:
            message = f"{name or 'it'} {each.get('ctx', {}).get('error') or 'is wrong: ' + each['msg']}"
        problems[location] = f"{where(location)}: {message}"
    return problems


def within(low: float, high: float, remedy: str, *, whole: bool = False) -> BeforeValidator:
    """A number in a range. As text it may have a decimal comma, and the unit that ends the key's name."""

    def read(value: Any, info: ValidationInfo) -> float:
        unit = unit_of(info.field_name or "")
        refuse_thousands_point(value, unit, high)
        number = as_number(str(value) if isinstance(value, bool) else value, unit=unit)
        if not low <= number <= high or (whole and number % 1):
            raise ValueError(f"is {number:g}. Give {remedy}.")
        return number

    return BeforeValidator(read)


def pairs(example: str) -> BeforeValidator:
    """For a dict: refuses anything else with an example."""

    def read(value: Any) -> Any:
        if not isinstance(value, Mapping):
            raise ValueError(f"does not pair names with values. Write it as {example}.")
        return value

    return BeforeValidator(read)


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def read_text(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("holds something other than text. Quote text that has a colon, comma or bracket in it.")
    return value.strip()


def _read_name(value: Any) -> str:
    if len(name := read_text(value)) > _LONGEST_NAME:
        raise ValueError(f"holds a name of more than {_LONGEST_NAME} characters. Shorten it.")
    return name


def _read_names(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        raise ValueError("is not a list. Write it as [first, second].")
    names = [_read_name(each) for each in (value if isinstance(value, list | tuple) else str(value).split(","))]
    if twice := repeated(names):
        raise ValueError(f"lists {listing(twice)} twice. Keep one.")
    return names


def _read_flag(value: Any) -> bool:
    if (word := str(value).lower()) not in ("true", "false", "yes", "no"):
        raise ValueError(f"is {quoted(value)}, which is neither true nor false. Write true or false.")
    return word in ("true", "yes")


Text = Annotated[str, BeforeValidator(read_text)]
Name = Annotated[str, BeforeValidator(_read_name)]
Names = Annotated[tuple[str, ...], BeforeValidator(_read_names)]
"""A list, or text with commas."""
Flag = Annotated[bool, BeforeValidator(_read_flag)]


@dataclass(frozen=True)
class YamlFile:
    path: Path
    values: dict[str, Any]
    """Empty if the file holds no keys. Every value is text, so that something called `no` or `007` keeps its name."""
    lines: Mapping[Location, int]

    def where(self, location: Location) -> str:
        """The file, and the line of the innermost key that it has."""
        outer = (location[:length] for length in range(len(location), 0, -1))
        return next((f"{self.path}, line {self.lines[each]}" for each in outer if each in self.lines), str(self.path))


def read_yaml(path: Path, if_missing: str) -> YamlFile:
    """As editors save it: in any encoding, with tabs. `if_missing` is the remedy for a file that can't be opened."""
    try:
        if path.stat().st_size > _LARGEST_FILE_BYTES:
            raise InputError(f"{path} is larger than the limit of 1 MiB. Is it the right file?")
        data = path.read_bytes()
        own_encoding = re.search(rb"(?m)^encoding:\W*([\w-]+)", data)
        text = as_utf8(data, own_encoding[1].decode() if own_encoding else None).decode()
        loader = _Loader(text.replace("\xa0", " ").expandtabs(2))
        if not isinstance(node := loader.get_single_node(), yaml.MappingNode):
            return YamlFile(path, {}, {})
        return YamlFile(path, loader.construct_document(node), dict(_lines(node)))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {if_missing}") from None
    except (yaml.YAMLError, RecursionError) as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", "it is not text")
        where = f"{path}, line {mark.line + 1}" if mark else path
        problem = cause if isinstance(error, _Twice) else f"this is not YAML ({cause}). Write a `key: value` a line."
        raise InputError(f"{where}: {problem}") from None


class _Twice(yaml.MarkedYAMLError):
    """A key that is given twice. PyYAML would keep the last."""


class _Loader(yaml.BaseLoader):
    """Leaves every value as text, and knows `<<: *anchor`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if twice := repeated(name.value for name, _ in node.value):
            last = next(name for name, _ in reversed(node.value) if name.value == twice[0])
            raise _Twice(problem=f"{last.value} is given twice. Keep one.", problem_mark=last.start_mark)
        merged = mapping.pop("<<", {})
        return (merged if isinstance(merged, dict) else {}) | mapping


def _lines(node: yaml.MappingNode, outer: Location = ()) -> Iterator[tuple[Location, int]]:
    """The line of each key. An alias is not followed: its keys stand above, and it may repeat them without end."""
    for name, value in node.value:
        yield (*outer, name.value), name.start_mark.line + 1
        if isinstance(value, yaml.MappingNode) and value.start_mark.index > name.start_mark.index:
            yield from _lines(value, (*outer, name.value))
