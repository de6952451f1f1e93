"""MTConnect's XML, and its CuttingTool assets."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from toolwear.collect.controls.words import as_word, tool_number
from toolwear.collect.loads import as_load
from toolwear.collect.values import Asset, AssetUpdate
from toolwear.errors import InputError

_LIFE_KINDS = ("PART_COUNT", "MINUTES")
"""WEAR is an offset that operators turn both ways, so its fall shows no tool change."""


def parse_xml(text: bytes | str) -> Element:
    """Without namespaces, which differ by version. A document type, and so any entity, is refused."""
    try:
        root: Element = fromstring(text, forbid_dtd=True)
    except DefusedXmlException:
        raise InputError("its XML declares a document type or entities, which MTConnect never does.") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"it is not XML ({error}). Check the address.") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    return root


def read_asset(element: Element, asset_id: str | None = None) -> Asset:
    states = {(status.text or "").strip() for status in element.iterfind("CuttingToolLifeCycle/CutterStatus/Status")}
    number = as_word(element.findtext("CuttingToolLifeCycle/ProgramToolNumber") or element.get("toolId"))
    lives = {life.get("type"): life for life in element.iterfind(".//ToolLife") if as_load(life.text) is not None}
    limits = {kind: _range(lives[kind])[1] for kind in _LIFE_KINDS if kind in lives}
    # Controls list every kind of counter, and leave those that aren't used at 0, with no limit.
    in_use = sorted(limits, key=lambda kind: (not limits[kind], not as_load(lives[kind].text), kind != "MINUTES"))
    life = lives[in_use[0]] if in_use else None
    place = element.find("CuttingToolLifeCycle/Location")
    return Asset(
        id=as_word(asset_id or element.get("assetId")) or "",
        tool=tool_number(number) if number else None,
        place=None if place is None or place.get("type") == "SPINDLE" else as_word(place.text),
        life=None if life is None else as_load(life.text),
        counts_up=life is None or life.get("countDirection") != "DOWN",
        life_limit_passes=round(limits.get("PART_COUNT", 0)) or None,
        life_limit_s=60 * limits.get("MINUTES", 0) or None,
        expired="EXPIRED" in states,
        broken="BROKEN" in states,
        removed=element.get("removed") == "true",
        life_kind=in_use[0] if in_use else None,
        life_when_new=None if life is None else _range(life)[0],
    )


def read_update(asset_id: str, fields: list[str]) -> AssetUpdate:
    """From the pairs of an adapter's `@UPDATE_ASSET@`, such as `ToolLife@type=MINUTES` and `0`."""
    pairs = dict(zip(fields[::2], fields[1::2], strict=False))
    lives = {
        next((kind for kind in (*_LIFE_KINDS, "WEAR") if kind in name), ""): life
        for name, value in pairs.items()
        if name.partition("@")[0] == "ToolLife" and (life := as_load(value)) is not None
    }
    return AssetUpdate(asset_id, lives, pairs["CutterStatus"].split(",") if "CutterStatus" in pairs else None)


def _range(life: Element) -> tuple[float | None, float]:
    """A counter's value on a new tool, and how far it goes from there. That is 0 if no limit is set."""
    initial, limit = as_load(life.get("initial")) or 0, as_load(life.get("limit")) or 0
    if life.get("countDirection") == "DOWN":
        return initial or None, max(initial - limit, 0)
    # Okuma counts up from 0, and gives the limit as `initial`.
    return (initial, max(limit - initial, 0)) if limit else (0, initial)
