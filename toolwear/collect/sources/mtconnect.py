"""An MTConnect agent, 1.x or 2.x, read by sequence number, so that nothing is skipped or read twice."""

import functools
import re
import ssl
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote
from xml.etree.ElementTree import Element

import httpx

from toolwear.collect.controls.items import Item, Items, choose_items
from toolwear.collect.controls.words import as_word
from toolwear.collect.machines import Batch, Machine
from toolwear.collect.recordings.assets import parse_xml, read_asset
from toolwear.collect.values import ASSET, LOST, MOST_ASSETS, Asset, Value, parse_time
from toolwear.errors import InputError, TooLargeError
from toolwear.text.names import listing

LARGEST_REPLY_BYTES = 16 * 2**20
_REPLY_WITHIN_S = 30
_OBSERVATIONS_A_CALL = 2000
_READ_ASSETS_EVERY_S = 20
"""Not every change of an asset is announced. So they are also read this often, and whenever a pass may end."""
_ASSETS_A_CALL = 50
_SKIPPED_SHARES = (0, 1 / 64, 1 / 8, 1 / 2)
"""The oldest value may leave a full buffer before it is asked for. Each try skips a larger share of the buffer."""
_ASSET_KINDS = ("ASSET_CHANGED", "ASSET_ADDED", "ASSET_REMOVED")
_ASSET_EVENTS = ("AssetChanged", "AssetAdded", "AssetRemoved")


class AgentError(InputError):
    """The agent answered with an error of its own, such as a sequence that it no longer holds."""


@dataclass(frozen=True)
class StreamHeader:
    instance: str
    first: int
    last: int
    next: int
    buffer_size: int


@dataclass(frozen=True)
class Device:
    url: str
    agent_url: str
    uuid: str
    items: Items
    names: Mapping[str, str]
    """Of the items that are followed, by id."""
    query: Mapping[str, str]
    """Asks the agent for those items alone."""
    announces_assets: bool


def batches(machine: Machine, marks: dict[str, Any]) -> Iterator[Batch]:
    # No proxy and no redirect: only the address in the file is ever called.
    headers = {"Accept": "text/xml", "Accept-Encoding": "identity"}
    with httpx.Client(verify=_ssl_context(), trust_env=False, timeout=10, headers=headers) as http:
        while True:
            device = _probe(http, machine)
            header = _header(_get(http, f"{device.url}/current", device.query))
            for batch in _follow(http, device, header, marks):
                marks = dict(batch.marks)
                yield batch
                if batch.caught_up:
                    time.sleep(machine.poll_s)


@functools.cache
def _ssl_context() -> ssl.SSLContext:
    """One for all machines, since each takes a megabyte."""
    return ssl.create_default_context()


def _follow(http: httpx.Client, device: Device, header: StreamHeader, marks: Mapping[str, Any]) -> Iterator[Batch]:
    """Yields what is new until the agent restarts or its buffer overruns."""
    listed = _all_assets(http, device)
    if _holds(header, marks):
        sequence = marks["next"]
        # An item that has been added to the file since has its value from before.
        values = [value._replace(time_us=None) for value in _state_at(http, device, sequence - 1) or ()]
    else:
        sequence, values = _oldest_state(http, device, header)
        values = [*([Value(None, LOST)] if marks else []), *listed, *values]
    marks = {"instance": header.instance, "next": sequence}
    yield Batch(device.items, values, marks, caught_up=False)

    read_at, ends_passes = time.monotonic(), device.items.with_roles("tool", "execution", "parts")
    known = {each.value.id for each in listed}
    while page := _sample(http, device, marks, max(1, min(_OBSERVATIONS_A_CALL, header.buffer_size - 1))):
        observations, sequence, caught_up = page
        values = _values(http, device, observations)
        announced = {each.value.id for each in values if each.item == ASSET}
        known |= announced
        is_due = time.monotonic() - read_at > _READ_ASSETS_EVERY_S
        if caught_up and (is_due or (known and any(each.item in ends_passes for each in values))):
            assets, read_at = _assets_again(http, device, sorted(known)), time.monotonic()
            known = {each.value.id for each in assets if not each.value.removed}
            before = [each for each in assets if each.value.life != 0 and each.value.id not in announced]
            values = before + values + [each for each in assets if each.value.life == 0]  # As in `_values`.
        marks = {"instance": header.instance, "next": sequence}
        yield Batch(device.items, values, marks, caught_up)


def _sample(
    http: httpx.Client, device: Device, marks: Mapping[str, Any], count: int
) -> tuple[list[Element], int, bool] | None:
    """What follows the marks, the sequence after it, and whether that is all. None if the agent no longer has it."""
    first, query = marks["next"], {"from": marks["next"], "count": count, **device.query}
    try:
        reply = _get(http, f"{device.url}/sample", query)
    except AgentError:
        if not _holds(header := _header(_get(http, f"{device.url}/current", device.query)), marks):
            return None
        if first > header.last:  # Haas and MTConnect.NET call it out of range when nothing is new.
            return [], first, True
        reply = _get(http, f"{device.url}/sample", query)  # Something has come since.
    if not _holds(header := _header(reply), marks):
        return None
    observations = [each for each in _observations(reply, device) if _sequence(each) >= first]
    return observations, header.next, header.next > header.last or header.next == first


def _holds(header: StreamHeader, marks: Mapping[str, Any]) -> bool:
    """Whether the agent still has all that follows the marks. An agent's `instanceId` may survive a quick restart."""
    return marks.get("instance") == header.instance and header.first <= marks["next"] <= header.last + 1


def _oldest_state(http: httpx.Client, device: Device, header: StreamHeader) -> tuple[int, list[Value]]:
    """The sequence to go on from, and each item's value before it."""
    if header.first <= 1:
        return header.first, []
    for share in _SKIPPED_SHARES:
        at = header.first + int(share * (header.last - header.first))
        if (values := _state_at(http, device, at)) is not None:
            return at + 1, values
        header = _header(_get(http, f"{device.url}/current", device.query))
    reply = _get(http, f"{device.url}/current", device.query)
    return _header(reply).next, _state(reply, device)


def _state_at(http: httpx.Client, device: Device, sequence: int) -> list[Value] | None:
    try:
        return _state(_get(http, f"{device.url}/current", {"at": sequence, **device.query}), device) if sequence else []
    except AgentError:
        return None


def _state(reply: Element, device: Device) -> list[Value]:
    """Each value bears the time of its last change. Together they hold from the newest of those."""
    values = [_value(each, device) for each in _observations(reply, device) if each.tag not in _ASSET_EVENTS]
    return [value._replace(time_us=values[-1].time_us) for value in values]


def _observations(reply: Element, device: Device) -> list[Element]:
    """An agent groups them by component. This is the order in which they happened."""
    found = (each for each in reply.iter() if each.get("dataItemId") in device.names and "sequence" in each.attrib)
    return sorted(found, key=_sequence)


def _sequence(observation: Element) -> int:
    return int(observation.attrib["sequence"])


def _value(observation: Element, device: Device) -> Value:
    name = device.names[observation.attrib["dataItemId"]]
    return Value(parse_time(observation.get("timestamp", "")), name, observation.text or "")


def _values(http: httpx.Client, device: Device, observations: list[Element]) -> list[Value]:
    """An agent keeps only an asset's last state, so of several changes in one batch it is unknown which reset it.

    A counter at 0 was reset by the last. Otherwise the first is taken, so that a new edge's count is never too low.
    """
    changed = [as_word(each.text) for each in observations if each.tag in _ASSET_EVENTS[:2]]
    to_come = Counter(filter(None, changed))
    assets = {asset_id: _assets(http, device, f"asset/{quote(asset_id, safe='')}") for asset_id in to_come}
    values = []
    for observation in observations:
        if observation.tag not in _ASSET_EVENTS:
            values.append(_value(observation, device))
        elif not (asset_id := as_word(observation.text)):
            continue
        elif observation.tag == "AssetRemoved":
            values.append(Value(None, ASSET, Asset(asset_id, removed=True)))
        else:
            to_come[asset_id] -= 1
            values += [each for each in assets[asset_id] if each.value.life != 0 or not to_come[asset_id]]
    return values


def _assets_again(http: httpx.Client, device: Device, ids: list[str]) -> list[Value]:
    """By id where new ones are announced. The reference agent 1.4 crashes if asked for its list after an update."""
    quoted = [quote(each, safe="") for each in ids if device.announces_assets]
    calls = (";".join(quoted[first : first + _ASSETS_A_CALL]) for first in range(0, len(quoted), _ASSETS_A_CALL))
    found = [asset for call in calls for asset in _assets(http, device, f"asset/{call}")]
    return found if found and len(found) == len(ids) else _all_assets(http, device)


def _all_assets(http: httpx.Client, device: Device) -> list[Value]:
    try:
        return _assets(http, device, "assets", {"count": MOST_ASSETS})
    except ConnectionError:  # An agent that keeps none may hang up.
        return []


def _assets(http: httpx.Client, device: Device, path: str, query: Mapping[str, Any] | None = None) -> list[Value]:
    """Oldest first. An agent that keeps none may answer anything, and that must not stop the count of passes."""
    try:
        reply = _get(http, f"{device.agent_url}/{path}", query)
    except InputError:
        return []
    tools = [each for each in reply.iter("CuttingTool") if each.get("deviceUuid") in (None, "", device.uuid)]
    tools.sort(key=lambda each: each.get("timestamp", ""))
    return [Value(None, ASSET, read_asset(each)) for each in tools]


def _probe(http: httpx.Client, machine: Machine) -> Device:
    url = re.sub(r"(/(probe|current|sample))?/*(\?.*)?$", "", machine.address)
    devices = _get(http, f"{url}/probe").findall("Devices/Device")
    above, _, last = url.rpartition("/")
    named = [device for device in devices if unquote(last) in (device.get("name"), device.get("uuid"))]
    if len(named or devices) != 1:
        listed = listing((device.get("name") for device in devices), 40) or "none"
        raise InputError(f"its devices are {listed}. End the address with a slash and the name of one.")
    device, agent_url = (named or devices)[0], above if named else url
    elements = [(place, each) for place, each in _data_items(device, "") if each.get("category") != "CONDITION"]
    spellings = Counter(each.get("name") for _, each in elements)
    offered = {each.attrib["id"]: _item(each, place, spellings[each.get("name")] == 1) for place, each in elements}
    described = (text for each in device.iterfind("Description") for text in (each.text or "", *each.attrib.values()))
    maker = " ".join([device.get("name", ""), device.get("uuid", ""), *described])
    items = choose_items(list(offered.values()), machine.choice, maker=maker)
    wanted = items.names
    names = {id_: item.name for id_, item in offered.items() if item.name in wanted or item.kind in _ASSET_KINDS}
    announces_assets = any(item.kind in _ASSET_KINDS for item in offered.values())
    url = url if named else f"{url}/{quote(device.get('name', ''), safe='')}"
    query = {"path": "//DataItem[" + " or ".join(f'@id="{id_}"' for id_ in names) + "]"}
    try:
        _get(http, f"{url}/current", query)
    except AgentError:  # Not every agent can filter.
        query = {}
    return Device(url, agent_url, device.get("uuid", ""), items, names, query, announces_assets)


def _data_items(component: Element, place: str) -> Iterator[tuple[str, Element]]:
    for each in component.iterfind("DataItems/DataItem[@id]"):
        yield place, each
    for part in component.iterfind("Components/*"):
        yield from _data_items(part, f"{place}{part.get('id', part.tag).strip('/')}/")


def _item(element: Element, place: str, has_own_name: bool) -> Item:
    """A type with a subtype, such as a tool number's suffix, is another kind of thing than the plain type."""
    kind, id_ = element.get("type", ""), element.attrib["id"]
    if element.get("subType") not in (None, "ACTUAL", "MAIN"):
        kind += f"/{element.get('subType')}"
    is_number = element.get("category") == "SAMPLE" and element.get("representation", "VALUE") == "VALUE"
    name = element.get("name") or id_
    return Item(name if has_own_name else id_, (id_, name), kind, place, is_number)


def _header(reply: Element) -> StreamHeader:
    try:
        header = reply.findall("Header")[0].attrib
        numbers = (int(header[name]) for name in ("firstSequence", "lastSequence", "nextSequence", "bufferSize"))
        return StreamHeader(header["instanceId"], *numbers)
    except (LookupError, ValueError):
        raise InputError("its reply has no MTConnect header with sequence numbers. Check the address.") from None


def _get(http: httpx.Client, url: str, query: Mapping[str, Any] | None = None) -> Element:
    body, give_up_at = bytearray(), time.monotonic() + _REPLY_WITHIN_S
    # Agents of the first versions take no plus sign for a space.
    spelled = "&".join(f"{name}={quote(str(value), safe='')}" for name, value in (query or {}).items())
    try:
        with http.stream("GET", f"{url}?{spelled}" if spelled else url) as reply:
            for block in reply.iter_raw():
                body += block
                if len(body) > LARGEST_REPLY_BYTES:
                    raise TooLargeError("its reply is larger than the limit of 16 MiB.")
                if time.monotonic() > give_up_at:
                    raise httpx.ReadTimeout(f"its reply takes over {_REPLY_WITHIN_S} s")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise ConnectionError(f"it gives no reply ({error}). Check the address, and that the agent runs.") from None
    if not reply.is_success and b"MTConnectError" not in body:
        raise AgentError(f"it answers {reply.status_code}. Check the address; no redirect is followed.")
    root = parse_xml(bytes(body))
    if root.tag == "MTConnectError":
        raise AgentError(f"the agent says: {' '.join(''.join(root.itertext()).split())[:200]}")
    return root
