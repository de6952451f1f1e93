"""Dates and durations as people write them. Each ValueError completes the sentence "the cell …"."""

import contextlib
import re
from collections.abc import Iterable
from datetime import UTC, date, datetime, time, timedelta, timezone

from toolwear.text.names import quoted
from toolwear.text.units import SECONDS

SPREADSHEET_DAYS = (36_526, 73_050)
"""The years 2000 to 2100, as spreadsheets count days."""
_EPOCH_SECONDS = (9e8, 4.2e9)
"""About the same years, in seconds since 1970."""
_LOCAL_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2\d\d")
_YEAR_MAY_LEAD = re.compile(r"([23]\d)-\d\d-(?!\1)\d\d(?!\d)")
"""26-01-05 is in 2026 or in 2005."""
_SPELLED_DATE = re.compile(r"^\d{4}/\d\d?/\d|\d[ -][A-Za-z]{3,9}[ -]\d{4}|[A-Za-z]{3} \d\d?, \d{4}")
_ZONE = re.compile(
    r"(.*:\d\d(?:[.,]\d+)?(?: ?[AP]M)?) *\(?(?![AP]M$)([A-Z]{2,5}) ?(?:([-+])(\d\d?):?(\d\d)?)?\)?", re.I
)
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "MEZ": 1, "CEST": 2, "MESZ": 2, "EET": 2, "EEST": 3}
_ZONE_HOURS |= {"JST": 9, "KST": 9, "EDT": -4, "MDT": -6, "PDT": -7}
"""Only names that mean one zone. CST, IST and BST each mean several."""
_CLOCK = re.compile(r"(\d+):([0-5]\d(?:[.,]\d+)?)(?::([0-5]\d(?:[.,]\d+)?))?")


def epoch_unit(number: float) -> str | None:
    """The unit in which a number is a date of this century, counted from 1970."""
    first_s, last_s = _EPOCH_SECONDS
    return next((unit for unit in ("s", "ms", "us", "ns") if first_s < number * SECONDS[unit] < last_s), None)


def is_day_first(cells: Iterable[object]) -> bool | None:
    """The order of dates such as 01/02/2027, if any of them gives it away. Dates with dots begin with the day."""
    for cell in cells:
        match = _LOCAL_DATE.match(str(cell))
        if (
            match
            and not _YEAR_MAY_LEAD.match(str(cell))
            and (match[2] == "." or int(match[1]) > 12 or int(match[3]) > 12)
        ):
            return int(match[3]) <= 12
    return None


def parse_moment(cell: object, day_first: bool | None) -> datetime:
    """With a zone only if the cell names one."""
    text = cell.isoformat() if isinstance(cell, date) else str(cell)
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(text)
    text, zone = _without_zone(text)
    local = _LOCAL_DATE.match(text)
    if local and day_first is None and int(local[1]) != int(local[3]):
        other = "year" if _YEAR_MAY_LEAD.match(text) else "month"
        raise ValueError(f"is {quoted(cell)}, where day and {other} could swap. Write it as 2027-01-31 06:12.")
    try:
        if local or _SPELLED_DATE.search(text):
            from dateutil import parser

            moment = parser.parse(text, dayfirst=bool(local and day_first))
        else:
            moment = datetime.fromisoformat(text.upper())
    except (ValueError, OverflowError):
        raise ValueError(f"is {quoted(cell)}. Write it as 2027-01-31T06:12:09Z.") from None
    return moment.replace(tzinfo=zone) if zone else moment


def _without_zone(text: str) -> tuple[str, timezone | None]:
    """dateutil would take GMT+1 for an hour behind, as POSIX does, and CET for no zone at all."""
    if not (match := _ZONE.fullmatch(text)):
        return text, None
    rest, name, sign, hours, minutes = match.groups()
    if sign and int(hours) < 24:
        offset = timedelta(hours=int(hours), minutes=int(minutes or 0) % 60)
        return rest, timezone(-offset if sign == "-" else offset)
    if sign or name.upper() not in _ZONE_HOURS:
        raise ValueError(f"is {quoted(text)}, whose zone is unknown or has several meanings. Write it as +01:00.")
    return rest, timezone(timedelta(hours=_ZONE_HOURS[name.upper()]))


def clock_seconds(cell: object, unit: str | None) -> float | None:
    """A duration that is written as a clock time, or None for anything else. `unit` is that of 2 in 2:30."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, time):
        return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
    if not isinstance(cell, str) or not (match := _CLOCK.fullmatch(cell)):
        return None
    first, second, third = (float(part.replace(",", ".")) for part in match.groups("0"))
    if match[3]:
        return 3600 * first + 60 * second + third
    if unit not in ("min", "h"):
        raise ValueError(f"is {cell}, which may begin with hours or with minutes. Write it as h:mm:ss.")
    return SECONDS[unit] * (first + second / 60)


def as_time(seconds: float | None) -> str | None:
    """RFC 3339, from seconds since 1970."""
    return None if seconds is None else datetime.fromtimestamp(seconds // 1, UTC).isoformat().replace("+00:00", "Z")
