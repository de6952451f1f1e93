"""Which tool and which pass each file of a folder of exports is, as far as the names tell."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby, pairwise
from pathlib import Path
from typing import Literal

from natsort import natsort_key

from toolwear.datasets.name_dates import dates_in, may_be_day_and_month
from toolwear.datasets.tool_names import bare_name
from toolwear.errors import InputError
from toolwear.passes import LAST_PASS, read_name
from toolwear.text.names import listing

NumberBy = Literal["names", "order"]

_EXTENSIONS = re.compile(r"(\.[a-z]\w{0,6}){1,2}$")
_PASS_WORDS = ("cut", "pass", "schnitt", "run", "hole", "part", "cycle", "layer")
_PASS_FOLDER = re.compile(rf"({'|'.join(_PASS_WORDS)})?[ _-]*\d+", re.IGNORECASE)
_TOOL = re.compile(r"(?<![a-z\d])(?:tool|cutter|insert|case|wz|t)[ _-]?\d+", re.IGNORECASE)
_PASS = re.compile(rf"(?<![a-z])({'|'.join(_PASS_WORDS)})[ _.#-]*(?:no[ _.]*)?(\d{{1,7}})(?!\d)", re.IGNORECASE)
"""Such as `cut 3`."""
_FIRST_PART = re.compile(r"^.*?(?=[ _-]*(?:cut|pass|schnitt)[ _-]*\d)|^[a-z]{1,4}[_-]?\d+(?=[ _-]+\d+\.[a-z])", re.I)
"""What stands before the pass, in `A_cut1.csv` or `c_1_001.csv`."""


@dataclass(frozen=True)
class Series:
    """One tool's files, in the order of their passes."""

    files: list[Path]
    numbers: list[int] | None = None
    """The numbers in the names, which may or may not be the passes."""
    labelled: bool = False
    """The numbers follow a word such as `cut`."""
    doubt: str | None = None
    """Why the order is only a guess."""


@dataclass(frozen=True)
class Numbered:
    files: dict[int, Path]
    how: str
    """Completes "numbered …"."""
    shift: int = 0
    """What is added to the passes of the readings: 1 where they and the files count from 0."""


def by_tool(folder: Path, paths: Sequence[Path], notes: list[str]) -> dict[str, dict[Path, str]]:
    """For each tool, its files and the part of each one's path that tells the pass."""
    if tools := _tools_by_name(folder, paths, notes):
        notes.append(f"{folder}: the names show {'several tools' if len(tools) > 1 else 'one tool'}: {listing(tools)}.")
        return tools
    one_a_folder = len({path.parent for path in paths}) == len(paths)
    by_folder: dict[tuple[str, ...], dict[Path, str]] = defaultdict(dict)
    for path in paths:
        parts = path.relative_to(folder).parts
        has_own_folder = len(parts) > 2 and one_a_folder and _PASS_FOLDER.fullmatch(parts[-2])
        split = -2 if has_own_folder else -1
        by_folder[parts[:split]][path] = " ".join(parts[split:])
    shared = 0
    while all(len(parts) > shared + 1 for parts in by_folder) and len({parts[shared] for parts in by_folder}) == 1:
        shared += 1
    tools = defaultdict(dict)
    for parts, names in by_folder.items():
        in_names = _tools_in(list(names.values()), is_only_folder=len(by_folder) == 1)
        if in_names:
            notes.append(
                f"{folder.joinpath(*parts)}: the names show several tools: {listing(dict.fromkeys(in_names))}."
            )
        for i, (path, name) in enumerate(names.items()):
            tool = in_names[i] if in_names else "/".join(parts[shared:]) or folder.resolve().name
            tools[read_name("tool", tool)][path] = name
    return tools


def _tools_by_name(folder: Path, paths: Sequence[Path], notes: list[str]) -> dict[str, dict[Path, str]]:
    """The tools of paths such as `T1_cut2.csv` or `monday/T1/cut 2.csv`.

    There are none if each tool has just one folder, and that to itself, or if two paths say the same tool and pass.
    """
    named = {path: tool for path in paths if (tool := _tool_of(path.relative_to(folder))) and _PASS.search(path.name)}
    spelled = {bare_name(tool): tool for tool in reversed(named.values())}
    tool_folders = {(bare_name(tool), path.parent) for path, tool in named.items()}
    passes = {(bare_name(tool), *_PASS.findall(path.name)) for path, tool in named.items()}
    shares_a_folder = len(tool_folders) > len({parent for _, parent in tool_folders})
    goes_on = len(tool_folders) > len(spelled) and len(named) == len(paths) and _continue_across_folders(named)
    if not (shares_a_folder or goes_on) or len(passes) < len(named) or 2 * len(named) <= len(paths):
        return {}
    tools: dict[str, dict[Path, str]] = defaultdict(dict)
    for path in paths:
        if path in named:
            tools[spelled[bare_name(named[path])]][path] = path.name
        else:
            notes.append(f"Left out: {path}: its name has no tool and pass, as the others do.")
    return tools


def _continue_across_folders(tools: Mapping[Path, str]) -> bool:
    """Whether each tool's passes fill one of its folders after another, as they do with a folder a day."""
    in_order = sorted(
        (bare_name(tool), int(_PASS.findall(path.name)[-1][1]), path.parent) for path, tool in tools.items()
    )
    stays = [home for home, _ in groupby((tool, parent) for tool, _, parent in in_order)]
    return len(stays) == len(set(stays))


def _tool_of(path: Path) -> str | None:
    """The tool in the file's name, or else as the whole name of one of its folders."""
    if match := _TOOL.search(path.name):
        return match[0]
    folders = [name for name in path.parent.parts if _TOOL.fullmatch(name)]
    return folders[0] if len(folders) == 1 else None


def _tools_in(names: list[str], *, is_only_folder: bool) -> list[str] | None:
    """Each name's tool, where the names of one folder show several tools with several passes."""
    if tools := _shared_parts(_TOOL, names):
        return tools
    if not is_only_folder or not (tools := _shared_parts(_FIRST_PART, names)):
        return None
    passes_repeat = len({name.removeprefix(tool) for name, tool in zip(names, tools, strict=True)}) < len(names)
    is_dated = bool(dates_in([each.lower() for each in tools])[0])
    is_workpiece = tools[0].lower().startswith(("part", "hole", "layer", "cycle"))
    return tools if passes_repeat and not is_dated and not is_workpiece else None


def _shared_parts(pattern: re.Pattern[str], names: list[str]) -> list[str] | None:
    """The part of each name that fits, if every name has one and they fall into several groups."""
    parts = [match[0] if (match := pattern.search(name)) else "" for name in names]
    return parts if all(parts) and 1 < len(set(parts)) < len(names) else None


def series_of(names: Mapping[Path, str], notes: list[str]) -> Series:
    """Orders a tool's files: by a number as in `cut 3`, else by a date, else by the one number that varies."""
    texts = {path: _EXTENSIONS.sub("", name.lower()) for path, name in names.items()}
    date_readings, rests = dates_in(list(texts.values()))
    labelled = {path: dict(reversed(_PASS.findall(rest))) for path, rest in zip(texts, rests, strict=True)}
    for word in _PASS_WORDS:
        found = {path: int(numbers[word]) for path, numbers in labelled.items() if word in numbers}
        if 2 * len(found) > len(texts) and len(set(found.values())) == len(found):
            notes += [
                f"Left out: {path}: it has no {word} number, as the others do." for path in texts if path not in found
            ]
            return Series(sorted(found, key=found.__getitem__), sorted(found.values()), labelled=True)

    paths = list(texts)
    orders = [
        sorted(range(len(paths)), key=lambda i: (days[i], natsort_key(rests[i])))
        for days in date_readings or [[date.min] * len(paths)]
    ]
    files, rests = [paths[i] for i in orders[0]], [rests[i] for i in orders[0]]
    if any(order != orders[0] for order in orders):
        return Series(files, doubt="year, day and month could swap in their names")
    if numbers := _counter(rests):
        is_doubted = not date_readings and may_be_day_and_month(numbers)
        return Series(files, numbers, doubt="their numbers may be a day and a month" if is_doubted else None)
    if not date_readings and len({*map(str, labelled.values())}) < len(files) and all(labelled.values()):
        return Series(files, doubt="several have the same pass in their names, and a pass has only one file")
    if len(files) > 1 and (not date_readings or any(re.search(r"\d ?[ap]m\b", rest) for rest in rests)):
        return Series(files, doubt="their names have no date, and no one number that rises from each to the next")
    return Series(files)


def _counter(names: list[str]) -> list[int] | None:
    """The one number that varies among names which are otherwise alike, if it rises through them."""
    fields = list(zip(*(map(int, re.findall(r"\d+", name)) for name in names), strict=False))
    varying = [list(field) for field in fields if len(set(field)) > 1 or len(names) == len(fields) == 1]
    if len(varying) != 1 or len({re.sub(r"\d+", "0", name) for name in names}) > 1:
        return None
    return varying[0] if varying[0] == sorted(set(varying[0])) else None


def continue_across_tools(every: Sequence[Series]) -> bool:
    """Whether the numbers go on from one tool to the next, as a recorder's do, and so are no passes."""
    spans = sorted((each.numbers[0], each.numbers[-1]) for each in every if each.numbers)
    return len(spans) > 1 and all(last < first for (_, last), (first, _) in pairwise(spans))


def numbered(series: Series, read_at: set[int], number_by: NumberBy | None, *, running: bool) -> Numbered:
    """The files by pass. `read_at` are the passes with readings. `running`: the numbers `continue_across_tools`."""
    if (number_by or _choose_numbering(series, read_at, running=running)) == "order":
        return Numbered(dict(enumerate(series.files, 1)), "from 1 in the order of their names")
    if not series.numbers or series.numbers[-1] >= LAST_PASS:
        raise InputError("the names of its files hold no pass numbers. Leave out --number-by names.")
    shift = int(series.numbers[0] == 0)
    files = {number + shift: file for number, file in zip(series.numbers, series.files, strict=True)}
    how = "as in their names, plus 1, since pass 0 is the starting wear" if shift else "as in their names"
    return Numbered(files, how, shift)


def _choose_numbering(series: Series, read_at: set[int], *, running: bool) -> NumberBy:
    """Whether files are numbered by their names or their order. Refuses if both fit the readings, and differ.

    The names fit if they count 1, 2, 3, or if they look like passes and every reading has its number among them. The
    order fits if no reading is of a pass beyond the count of files. Names from 0 fit both ways, unless the last reading
    is of the last file by order.
    """
    numbers, count, passes = series.numbers or [], len(series.files), read_at - {0}
    are_passes = bool(numbers) and not running and (series.labelled or numbers[0] <= 1)
    if not passes:
        return "names" if are_passes else "order"
    fits_order, on_files = max(passes) <= count, passes & set(numbers)
    has_gaps = bool(numbers) and numbers[-1] - numbers[0] >= count and numbers[-1] < LAST_PASS
    may_lack_a_pass = has_gaps and count != max(passes)
    if numbers[:1] == [0]:
        if not has_gaps and count == max(passes) and 0 not in read_at:
            return "order"
    elif numbers == list(range(1, count + 1)) or (are_passes and on_files == passes) or (on_files and not fits_order):
        return "names"
    elif fits_order and not (series.doubt or on_files or are_passes or may_lack_a_pass):
        return "order"
    names = listing((file.name for file in series.files), 4)
    cause = series.doubt or f"the readings are of passes {listing(sorted(read_at), 6)}"
    by_names = ", or --number-by names if the number in a name is the sheet's pass" if numbers else ""
    raise InputError(
        f"it is not clear which of its {count} files ({names}) is which pass: {cause}. Name each reading's export in "
        f"a column file. Or give --number-by order if they are passes 1 to {count} in this order{by_names}."
    )


def numbered_by_sheet(series: Series, passes: Mapping[Path, int]) -> Numbered:
    """The files by pass, where a sheet says that of some. The others follow if their names or order agree with it."""
    for numbers in filter(None, (series.numbers, range(len(series.files)))):
        own = dict(zip(series.files, numbers, strict=True))
        offsets = {number - own[file] for file, number in passes.items() if file in own}
        if len(offsets) == 1 and numbers[0] + min(offsets) >= 1 and not series.doubt and passes.keys() <= own.keys():
            return Numbered({number + min(offsets): file for file, number in own.items()}, "by the sheet's file column")
    return Numbered({number: file for file, number in passes.items()}, "by the sheet's file column")
