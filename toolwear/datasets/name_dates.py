"""Dates within the names of files."""

import re
from datetime import date

_MONTHS = ("jan", "feb", "m(?:ar|är|rz)", "apr", "ma[yi]", "jun", "jul", "aug", "sep", "o[ck]t", "nov", "de[cz]")
_MONTH = rf"(?<![a-z])((?:{'|'.join(_MONTHS)})[a-z]{{0,6}})"
_DATES = {
    r"((?:19|20)\d\d)[._ -](\d\d?)[._ -](\d\d?)": ("ymd",),
    r"((?:19|20)\d\d)(\d\d)(\d\d)": ("ymd",),
    r"(\d\d?)\.(\d\d?)\.(\d{4}|\d\d)": ("dmy",),
    r"(\d\d?)[_ -](\d\d?)[_ -]((?:19|20)\d\d)": ("dmy", "mdy"),
    r"(\d\d)(\d\d)((?:19|20)\d\d)": ("dmy", "mdy"),
    r"(\d\d)[_-](\d\d)[_-](\d\d)": ("ymd", "dmy", "mdy"),
    r"(\d\d)(\d\d)(\d\d)(?!\d)": ("ymd", "dmy", "mdy"),
    rf"(\d{{4}})[._ -]*{_MONTH}[._ -]*(\d\d?)": ("ymd",),
    rf"(?<![a-z])(\d\d?)[._ -]*{_MONTH}[._ -]*(\d{{4}}|\d\d)": ("dmy",),
    rf"{_MONTH}[._ -]*(\d\d?)[,._ -]+(\d{{4}})": ("mdy",),
    rf"{_MONTH}[._ -]*(\d{{4}})": ("my",),
    rf"(\d{{4}})[._ -]*{_MONTH}": ("ym",),
}
"""How a date stands in a name, and the orders in which its parts may be meant."""


def dates_in(names: list[str]) -> tuple[list[list[date]], list[str]]:
    """The names' dates, in each way that they can be read, and the names without them."""
    for pattern, orders in _DATES.items():
        # A time of day may follow a date that has no separators.
        matches = [re.search(rf"(?<!\d){pattern}(?=\D|$|\d{{4}}(\d\d)?(\D|$))", name) for name in names]
        found = [match for match in matches if match]
        date_readings = [days for order in orders if len(found) == len(names) and (days := _days(found, order))]
        if date_readings:
            return date_readings, [f"{match.string[: match.start()]}|{match.string[match.end() :]}" for match in found]
    return [], names


def may_be_day_and_month(numbers: list[int]) -> bool:
    """Whether rising numbers such as 0102 and 3001 may be dates, which are in another order."""
    months = [number % 100 for number in numbers]
    return all(1 <= n // 100 <= 31 and 1 <= n % 100 <= 12 for n in numbers) and months != sorted(months)


def _days(matches: list[re.Match[str]], order: str) -> list[date] | None:
    days = []
    for match in matches:
        parts = dict(zip(order, match.groups(), strict=False))
        month = next((i for i, name in enumerate(_MONTHS, 1) if re.match(name, parts["m"])), None) or int(parts["m"])
        try:
            days.append(date(int(parts["y"]) or 100, month, int(parts.get("d", 1))))
        except ValueError:
            return None
    return days
