"""Text exports whose comma is both the separator and the decimal mark, as Kistler DynoWare writes them."""

import math
import re
from collections import defaultdict

from toolwear.errors import InputError

_MOST_WAYS = 16
_DOUBTFUL_SHARE = 0.1
"""The share of lines that may split in several ways. With more, too few neighbours are sure."""


def has_split_decimals(rows: list[list[str]], named: int) -> bool:
    """Whether whole numbers between commas are more than their names, or are padded with zeros as fractions are."""
    if not all(re.fullmatch(r"[-+]?\d*([eE][-+]?\d+)?", cell) for row in rows for cell in row):
        return False
    widest = max(len(row) - (not row[-1]) for row in rows)
    if named or not any(re.match(r"0\d", cell) for row in rows for cell in row[1:]):
        return named < widest <= 2 * named <= 128
    if widest > 2:
        raise InputError("its comma is both separator and decimal mark. Export it with semicolons, or with names.")
    return True


def join_decimals(lines: dict[int, list[str]], width: int) -> tuple[dict[int, list[str]], list[int]]:
    """The numbers of lines whose commas are both separators and decimal marks, and the lines that were in doubt.

    Where a line splits in several ways, the way that is nearest to the last sure line counts.
    """
    ways_of = {number: _ways_to_pair(cells, width) for number, cells in lines.items()}
    doubtful = [number for number, ways in ways_of.items() if len(ways) != 1]
    refused = doubtful if len(doubtful) > _DOUBTFUL_SHARE * len(lines) else [n for n in doubtful if not ways_of[n]]
    if refused:
        raise InputError(
            f"line {refused[0]} can't be split into {width} numbers in one way, as its comma is both separator and "
            "decimal mark. Export it with semicolons, or with decimal points."
        )
    sure = next((ways[0] for ways in ways_of.values() if len(ways) == 1), [])
    joined = {}
    for number, ways in ways_of.items():
        if len(ways) == 1:
            joined[number] = sure = ways[0]
        else:
            distances = [math.dist(map(float, way), map(float, sure)) for way in ways]
            joined[number] = ways[distances.index(min(distances))]
    return joined, doubtful


def _ways_to_pair(cells: list[str], width: int) -> list[list[str]]:
    """The ways to pair whole parts with fractions so that `width` numbers result.

    A fraction has no sign, and a whole part no leading zero. Where some fractions are left out, none is a bare 0.
    """
    cells = cells[:-1] if not cells[-1] else cells
    if len(cells) == 2 * width and all(fraction[:1].isdigit() for fraction in cells[1::2]):  # As most lines are.
        return [[f"{whole}.{fraction}" for whole, fraction in zip(cells[::2], cells[1::2], strict=True)]]
    ways: dict[tuple[int, int], list[list[str]]] = defaultdict(list, {(0, 0): [[]]})  # By cells used and numbers made.
    for at in range(min(len(cells), 2 * width)):
        fraction = cells[at + 1] if at + 1 < len(cells) else ""
        has_fraction = fraction[:1].isdigit() and fraction != "0"
        if not re.match(r"-?0\d", cells[at]):
            for count in range((at + 1) // 2, min(at + 1, width)):
                for done in ways.get((at, count), [])[:_MOST_WAYS]:
                    ways[at + 1, count + 1].append([*done, cells[at]])
                    if has_fraction:
                        ways[at + 2, count + 1].append([*done, f"{cells[at]}.{fraction}"])
    return ways[len(cells), width]
