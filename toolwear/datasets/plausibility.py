"""What looks wrong in a pass table that can be read: most often one mistyped value. Each note continues its name."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from toolwear.datasets.pass_rows import Row
from toolwear.process import Process
from toolwear.text.names import key, listing, quoted

_ODD_SETTING_RATIO = 8
"""A slipped decimal point makes a factor of 10, and the settings of one process seldom have such a gap."""
_ODD_INDICATOR_RATIO = 300
"""The next unit makes a factor of 1,000. A kurtosis can truly leap by 200."""
_ODD_PACE_RATIO = 30
"""Minutes for seconds make a factor of 60. Short and long cuts of one tool differ by less."""
_LOW_WEAR_SHARE = 0.06
"""A share of the limit. Inches that are taken for mm come to 0.04 of it."""
_FEWEST_TO_COMPARE = 4
_NEW_EDGE = "A new edge needs a new name."


def plausibility_notes(rows: Sequence[Row], process: Process) -> Iterator[str]:
    """A note on each value that is not plausible. `rows` are sorted by tool and pass."""
    if all(row.wear_um is None and row.judged is None for row in rows):
        yield ": no wear and no judgement is given. The process can be served, but no model learns until some are."
    tools = {tool: list(own) for tool, own in groupby(rows, lambda row: row.pass_.tool)}
    spellings = defaultdict(list)
    for tool in tools:
        spellings[key(tool)].append(tool)
    for names in spellings.values():
        if len(names) > 1:
            yield f": {listing(sorted(names))} count as different tools. If they are one, spell it one way."
    for tool in (tool for tool in tools if not any(map(str.isalnum, tool))):
        yield f"{_where(tools[tool])}: {quoted(tool)} counts as a tool of its own. If it means the one above, name it."
    for name in dict.fromkeys((*process.settings, "spindle_rpm")):
        yield from _odd_setting(name, rows)
    for name in process.indicators:
        yield from _odd_indicator(name, rows)
    yield from _odd_ages(tools)
    yield from _odd_wear(tools, process)


def _where(rows: Sequence[Row]) -> str:
    return f", {rows[0].place}" + (f" and {len(rows) - 1} more" if len(rows) > 1 else "")


def _odd_setting(name: str, rows: Sequence[Row]) -> Iterator[str]:
    words = [row for row in rows if isinstance(row.pass_.settings.get(name), str)]
    numbers = [(abs(value), row) for row in rows if isinstance(value := row.pass_.settings.get(name), float) and value]
    if numbers and 0 < len(words) < len(rows) / 2:
        yield f"{_where(words)}: {name} is the word {words[0].pass_.settings[name]} among numbers. A typo?"
    numbers.sort(key=lambda each: each[0])
    for at, ((low, _), (high, _)) in enumerate(pairwise(numbers), 1):
        few, nearest = (numbers[:at], high) if at < len(numbers) / 2 else (numbers[at:], low)
        if high >= _ODD_SETTING_RATIO * low and len(few) < len(numbers) / 2:
            odd = [row for _, row in few]
            yield (
                f"{_where(odd)}: {name} is {odd[0].pass_.settings[name]:g}, and the nearest of the others is "
                f"{nearest:g}. A typo, or another unit?"
            )


def _odd_indicator(name: str, rows: Sequence[Row]) -> Iterator[str]:
    """Values far above the rest. An indicator with both signs is skipped, since a ratio says nothing about zero."""
    sizes = sorted(row.pass_.indicators[name] for row in rows if name in row.pass_.indicators)
    if rows and not sizes:
        yield f": the indicator {name} is empty in every row. Fill it in, or take it out of process.yaml."
    usual = sizes[int(0.9 * (len(sizes) - 1))] if len(sizes) >= _FEWEST_TO_COMPARE else 0
    if usual and sizes[0] >= 0 and sizes[-1] > _ODD_INDICATOR_RATIO * usual:
        odd = [row for row in rows if row.pass_.indicators.get(name, 0) > _ODD_INDICATOR_RATIO * usual]
        yield f"{_where(odd)}: {name} is {odd[0].pass_.indicators[name]:g}, and at most {usual:g} in most rows. A typo?"


def _odd_ages(tools: dict[str, list[Row]]) -> Iterator[str]:
    """An age that is missing, falls, stands still or leaps, and a tool whose ages are all in another unit."""
    if all(row.pass_.tool_age_s is None for rows in tools.values() for row in rows):
        return
    if blank := [row for rows in tools.values() for row in rows if row.recorded and row.pass_.tool_age_s is None]:
        yield f"{_where(blank)}: tool_age_s is empty, and given in other rows. Fill it in where you know it."
    paces_s = {}
    for tool, rows in tools.items():
        aged = [(row, age_s) for row in rows if (age_s := row.pass_.tool_age_s) is not None]
        steps = [
            (row, before_s, age_s, (age_s - before_s) / max(row.pass_.number - before.pass_.number, 1))
            for (before, before_s), (row, age_s) in pairwise(aged)
        ]
        if rising := [pace_s for *_, pace_s in steps if pace_s > 0]:
            paces_s[tool] = statistics.median_low(rising)
        odd = defaultdict(list)
        for row, before_s, age_s, pace_s in steps:
            if pace_s <= 0 or (pace_s > _ODD_PACE_RATIO * paces_s[tool] and age_s > 2 * before_s):
                what = "leaps" if pace_s > 0 else "falls" if pace_s else "does not rise"
                odd[what].append((row, f"from {before_s:g} to {age_s:g}"))
        for what, found in odd.items():
            yield (
                f"{_where([row for row, _ in found])}: tool_age_s {what} {found[0][1]}. "
                "It is the edge's total so far, in one unit throughout."
            )
    usual_s = statistics.median_low(paces_s.values()) if paces_s else 0
    for tool, pace_s in paces_s.items():
        if not 1 / _ODD_PACE_RATIO < pace_s / usual_s < _ODD_PACE_RATIO:
            yield f": tool_age_s grows by {pace_s:g} a pass for {tool}, and {usual_s:g} for others. Another unit?"


def _odd_wear(tools: dict[str, list[Row]], process: Process) -> Iterator[str]:
    highest_um = max((row.wear_um or 0 for rows in tools.values() for row in rows), default=0)
    if 0 < highest_um < _LOW_WEAR_SHARE * process.limit_um:
        yield f": the highest reading is {highest_um:g} µm, and the limit {process.limit_um:g}. Is the unit right?"
    for rows in tools.values():
        for (_, before_um), (row, wear_um) in pairwise((row, row.wear_um) for row in rows if row.wear_um is not None):
            if before_um - wear_um > max(before_um, process.thresholds_um[0]) / 2:
                yield f", {row.place}: wear falls from {before_um:g} to {wear_um:g} µm. A typo? {_NEW_EDGE}"
        ended = next((row for row in rows if row.judged in ("worn", "broken")), None)
        if ended and (later := [r for r in rows if r.judged == "good" and r.pass_.number > ended.pass_.number]):
            yield f"{_where(later)}: it is good after it was {ended.judged} in {ended.place}. {_NEW_EDGE}"
