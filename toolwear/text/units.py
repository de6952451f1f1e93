"""Units as they stand in headings and cells. They are recognised and compared; only time and wear are converted."""

import functools
import re
import unicodedata

SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0}
HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6}
"""Of sample rates. Units are compared in lower case, and nobody samples a cut in mHz."""
MICROMETRES = {"um": 1.0, "mm": 1000.0, "inch": 25_400.0}

_SPELLINGS = {
    "s": "sec secs second seconds sek sekunden 秒",
    "ms": "msec millis millisecond milliseconds millisekunden 毫秒",
    "us": "usec micros microsecond microseconds mikrosekunden 微秒",
    "min": "mins minute minutes",
    "h": "hr hrs hour hours",
    "hz": "hertz s/s sa/s sps samples/s",
    "khz": "kilohertz ks/s ksa/s ksps ksamples/s",
    "mhz": "megahertz msa/s msps",
    "um": "micron microns micrometer micrometers micrometre micrometres",
    "mm": "millimeter millimeters millimetre millimetres",
    "inch": 'in inches "',
    "v": "volt volts",
    "a": "amp amps ampere amperes",
    "n": "newton newtons",
    "nm": "newtonmeter newtonmeters newtonmetre newtonmetres",
    "pa": "pascal pascals",
    "w": "watt watts",
    "deg": "° degree degrees",
    "°c": "degc celsius",
    "m/s2": "ms-2 m/s/s",
    "rpm": "1/min min-1 rev/min u/min",
}
_USUAL = {spelling: unit for unit, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_KNOWN = re.compile(
    r"[numck]?(?:n|nm|v|a|w|pa|g|m|s|hz|bar|l)(?:/(?:s2?|min|rev|tooth|u|z|v))?"
    r"|min|h|rpm|deg(?:/s)?|dan|kgf|n[cm]m|u[eε]|°[cf]|k|%|db|dba|lb[fs]?|psi|rad(?:/s)?|counts?|fullscale|units?"
)
_WIDE_BRACKETS = str.maketrans("（）［］【】", "()[][]")
_BRACKETED = re.compile(r"(.*?)\s*(?:\[([^\[\]]*)\]|\(([^()]*)\)|\s(?:/|in)\s(\S+))", re.DOTALL)


def unit_key(unit: str) -> str:
    """One spelling for each unit: `N·m`, `[Nm]` and `N m` all give `nm`."""
    return _unit_key(unit[:256])


@functools.lru_cache(maxsize=4096)
def _unit_key(unit: str) -> str:
    folded = unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u").replace("−", "-")
    folded = re.sub(r"[\s\[\]()·⋅*.^_]|-(?=[a-z])", "", folded)
    return _USUAL.get(folded, folded)


def as_suffix(unit: str) -> str:
    """A unit as it ends the key of a name: `mm/rev` gives `mmperrev`."""
    return unit_key(unit).replace("/", "per")


def sample_rate_of(number: float, unit: str) -> float | None:
    """In Hz, from a rate such as 2.5 kHz or from the step between two samples, such as 2 ms. None for anything else."""
    if not 1e-12 < number < 1e12:
        return None
    return number * HERTZ[unit] if unit in HERTZ else 1 / (number * SECONDS[unit]) if unit in SECONDS else None


def is_unit(text: str) -> bool:
    return bool(_KNOWN.fullmatch(unit_key(text)))


def split_heading(heading: str) -> tuple[str, str | None]:
    """`Fx [N]` as `Fx` and `N`. Round brackets count only around a known unit, since `Force (left)` is a name."""
    if len(heading) < 256 and (match := _BRACKETED.fullmatch(heading.translate(_WIDE_BRACKETS))) and match[1]:
        unit = (match[2] or match[3] or match[4] or "").strip()
        if is_unit(unit) or (match[2] is not None and not unit.isdigit()):
            return match[1], unit.strip("-") or None
    return heading, None


@functools.lru_cache(maxsize=4096)
def unit_of(name: str) -> str | None:
    """The unit that ends a name such as `feed_mm_per_rev`. One letter is too often an axis or a label to count."""
    match = re.search(r"_([a-z]+(?:_per_[a-z]+)?)$", name.lower())
    unit = unit_key(match[1].replace("_per_", "/")) if match else ""
    return unit if (len(unit) > 1 or unit == "s") and is_unit(unit) and not unit.startswith("unit") else None
