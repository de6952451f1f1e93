"""Which column of a file is which channel of a process, and whether the two agree."""

import numpy as np

from toolwear.errors import InputError
from toolwear.formats.clocks import RATE_TOLERANCE
from toolwear.formats.column import Column
from toolwear.formats.recording import Recording, classify_columns
from toolwear.process import Process
from toolwear.text.names import best_matches, key, listing, suggestion
from toolwear.text.units import split_heading, unit_key


def choose_channels(columns: list[Column], process: Process, *, from_file: bool = True) -> list[Column]:
    """The column of each channel: by `columns` in process.yaml, else by name, else by order if there are no names."""
    if not process.channels:
        return []
    recording = (
        classify_columns(columns) if from_file else Recording(columns, [], has_clock=False, has_names=True, left_out={})
    )
    # A column that looks like a clock or is empty can still be asked for by its name.
    listed = {id(column.values) for column in recording.channels}
    pool = [*recording.channels, *(each for each in columns if each.name and id(each.values) not in listed)]
    found = {name: _find(name, columns, pool, process, from_file) for name in process.channels}
    if not recording.has_names and not any(found.values()):
        found = dict(zip(process.channels, _in_order(columns, recording, process), strict=True))

    chosen: dict[str, Column] = {}
    for name, column in found.items():
        if column is None:
            raise _missing(name, recording, process, from_file)
        if column.problem or column.holds or column.has_time_type:
            holds = column.holds or "dates"
            raise InputError(column.problem or f"the channel {name} holds {holds}, not samples. Choose another.", name)
        for other, taken in chosen.items():
            if taken.values is column.values and from_file:
                raise InputError(f"the channels {other} and {name} are the same column. Correct process.yaml.", name)
            if len(taken.values) != len(column.values):
                lengths = f"{other} has {len(taken.values)} samples and {name} has {len(column.values)}"
                raise InputError(f"{lengths}. The channels of a pass must be equally long.", name)
        _require_unit(name, column, process)
        _require_rate(column, recording, process)
        chosen[name] = column
    return list(chosen.values())


def _find(name: str, columns: list[Column], pool: list[Column], process: Process, from_file: bool) -> Column | None:
    mapped = process.columns.get(name, name)
    # A file that has the process's own names, such as one that `retrain` wrote, needs no mapping.
    if (mapped == name or isinstance(mapped, int)) and (own := _by_name(name, pool)):
        return own
    if isinstance(mapped, int):
        if from_file and mapped > len(columns):
            raise InputError(f"it has {len(columns)} columns, and process.yaml looks for {name} in column {mapped}.")
        return columns[mapped - 1] if from_file else None
    return _by_name(mapped, pool) or _by_name(name, pool)


def _by_name(name: str, columns: list[Column]) -> Column | None:
    wanted = key(name)
    matches = best_matches(
        columns,
        lambda column: column.name == name,
        lambda column: key(column.name) == wanted,
        lambda column: any(key(other) == wanted for other in column.other_names),
        lambda column: wanted in (key(split_heading(column.name)[0]), key(column.name + (column.unit or ""))),
    )
    if len(matches) > 1:
        raise InputError(f"{name} is there {len(matches)} times. Rename all but one.", name)
    return matches[0] if matches else None


def _in_order(columns: list[Column], recording: Recording, process: Process) -> list[Column]:
    wanted, numbers = len(process.channels), [each for each in columns if not each.holds and not each.is_clock]
    if len(recording.channels) == wanted:
        return recording.channels
    # A channel may be empty, or happen to rise evenly. If only the first column does, it is the time or a counter.
    if len(numbers) == wanted and not any(each.name for each in numbers) and not _begins_with_clock(numbers, recording):
        return numbers
    raise InputError(
        f"it has {len(recording.channels)} columns of samples with no names, and the process has {wanted} channels "
        f"({listing(process.channels)}). Number them in process.yaml, as in `columns: {{{process.channels[0]}: 1}}`."
    )


def _begins_with_clock(numbers: list[Column], recording: Recording) -> bool:
    kept = [id(each.values) for each in recording.channels]
    return kept == [id(each.values) for each in numbers[1:]] and not np.isnan(numbers[0].values).all()


def _missing(name: str, recording: Recording, process: Process, from_file: bool) -> InputError:
    present = [column.name for column in recording.channels]
    hint = suggestion(name, (each for each in present if each not in process.channels), "Is it")
    mapped = f" (as {process.columns[name]})" if name in process.columns and from_file else ""
    remedy = f"Map it in process.yaml, as in `columns: {{{name}: NAME}}`, or record it" if from_file else "Send it too"
    assumed = "".join(f" Note: {note}" for note in {column.note for column in recording.channels if column.note})
    return InputError(
        f"the channel {name}{mapped} is missing; there are {listing(present) or 'none'}.{hint} {remedy}.{assumed}", name
    )


def _require_unit(name: str, column: Column, process: Process) -> None:
    unit = process.units.get(name)
    if unit and column.unit and unit_key(unit) != unit_key(column.unit):
        raise InputError(f"{name} is in {column.unit}, and process.yaml says {unit}. Export it in {unit}.", name)


def _require_rate(column: Column, recording: Recording, process: Process) -> None:
    wanted_hz, stated_hz = process.sample_rate_hz, column.sample_rate_hz
    if not wanted_hz:
        return
    remedy = f"and process.yaml says {wanted_hz:g} Hz. Record at that rate, or correct sample_rate_hz"
    shown = recording.rate_shown(len(column.values))
    if shown and not shown.fits(wanted_hz):
        if not shown.in_ticks:
            raise InputError(f"its times show a sample rate of {shown.hz:.5g} Hz, {remedy}.")
        if not stated_hz:
            raise InputError(
                f"its times state no unit and rise by {1 / shown.hz:.5g}, which is {shown.hz * 1e3:.5g} Hz in ms, "
                f"{remedy}. If they only count the samples, head them `sample`."
            )
        shown = None
    # LabVIEW states 1 Hz when it knows no rate, and an export of every tenth sample keeps the header of the whole.
    if stated_hz and stated_hz != 1:
        every_nth = max(round(stated_hz / wanted_hz), 1) if shown else 1
        if abs(stated_hz / every_nth / wanted_hz - 1) > RATE_TOLERANCE:
            raise InputError(f"it states a sample rate of {stated_hz:g} Hz, {remedy}.")
