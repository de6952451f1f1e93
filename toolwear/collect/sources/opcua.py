"""An OPC UA server, by subscription. It is only browsed and read.

A subscription holds nothing of the time between two connections. That is filled from the server's history where it
keeps one, and is otherwise a gap, unless the time stamps show that nothing which matters has changed.
"""

import asyncio
import contextlib
import itertools
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from asyncua import Client, Node, ua
from asyncua.crypto import uacrypto
from cryptography import x509

from toolwear.collect.controls.items import VITAL_ROLES, Item, ItemError, Items, choose_items, items_named
from toolwear.collect.machines import Batch, Machine
from toolwear.collect.sources import umati
from toolwear.collect.values import ENDED, LOST, SECOND_US, Value, microseconds, moment_of
from toolwear.errors import InputError
from toolwear.text.names import key, listing

_REPLY_WITHIN_S = 10
_PUBLISH_EVERY_MS = 250
_SAMPLE_EVERY_MS = 100
_QUEUED_A_NODE = 10_000
_WAIT_FOR_LATE_VALUES_S = 0.6
"""Each node's changes come together. They are held this long, so that those of all nodes can be put in order."""
_HISTORY_LAGS_S = (0, 0.2, 1)
"""How long to wait, in turn, for a history that has not yet reached the present value."""
_MOST_NODES = 20_000
_NODES_A_CALL = 100
_LIST_TOOLS_EVERY_S = 5
_OVERFLOW_BITS = 0x480
_BY_SERVER_TIME = "@by server time"
_POLICIES = {key(name): name for name in ("Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss")}
_POLICIES |= {key(name): name for name in ("Basic256", "Basic128Rsa15")}
_MODES = {key(name): name for name in ("Sign", "SignAndEncrypt")}
_NODE_ID = re.compile(r"(nsu?=[^;]+;)?[isgb]=.+")


@dataclass(frozen=True)
class Sample:
    time_us: int
    path: str
    value: Any
    overflowed: bool = False
    """The server's queue was full, and dropped values before this one."""


def batches(machine: Machine, marks: dict[str, Any]) -> Iterator[Batch]:
    """The marks are each node's last time stamp."""
    with asyncio.Runner() as runner:
        session = Session(machine)
        try:
            yield runner.run(session.open(marks))
            while True:
                yield runner.run(session.next_batch())
        except (ua.UaError, TimeoutError, ConnectionError) as error:
            cause = str(error) or type(error).__name__
            raise ConnectionError(f"it gives no reply, or refuses ({cause}). Check the address and security.") from None
        finally:
            runner.run(session.close())


class Session:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._client = Client(machine.address, timeout=_REPLY_WITHIN_S, watchdog_intervall=_REPLY_WITHIN_S)
        self._client.session_timeout = 30_000  # A control allows few sessions, and keeps a dead one for this many ms.
        self._paths: dict[ua.NodeId, str] = {}
        self._variables: dict[str, ua.NodeId] = {}
        self._tool_list: ua.NodeId | None = None
        self._tools = umati.ToolList()
        self._followed: set[str] = set()
        self._arrived: list[tuple[float, Sample]] = []
        self._ended = False
        self._by_server_time = False
        self._latest: dict[str, ua.DataValue] = {}
        self._before_next: list[Value] = []
        self._listed_at = time.monotonic()

    async def open(self, marks: dict[str, int]) -> Batch:
        self._by_server_time = bool(marks.pop(_BY_SERVER_TIME, False))
        if self._machine.security:
            await self._secure(self._machine.security)
        await self._client.connect()
        await self._browse({await self._root(): ""})
        self._items = await self._choose()
        self._subscription = await self._client.create_subscription(_PUBLISH_EVERY_MS, self)
        await self._subscribe()
        current = await self._first_samples()

        missed = await self._missed(marks, current) if marks else None
        if missed is None:  # Each value bears the time of its last change. Together they hold from the newest.
            newest_us = max(each.time_us for each in current)
            values = [Value(None, LOST), *self._values([replace(each, time_us=newest_us) for each in current])]
        else:
            values = [value._replace(time_us=None) for value in self._values(missed[0])] + self._values(missed[1])
        return Batch(self._items, values, {each.path: each.time_us for each in current})

    async def next_batch(self) -> Batch:
        await asyncio.sleep(self._machine.poll_s)
        await self._client.check_connection()
        if self._ended:
            raise ConnectionError("it has ended the subscription")
        vital = self._items.with_roles(*VITAL_ROLES)
        if any(each.overflowed and each.path in vital for _, each in self._arrived):
            raise ConnectionError("it has dropped values that were not fetched in time")
        if self._tool_list and time.monotonic() - self._listed_at > _LIST_TOOLS_EVERY_S:
            await self._list_tools(self._tool_list)
        # What came lately waits, unless it is older than something that has waited long enough.
        due_at = time.monotonic() - _WAIT_FOR_LATE_VALUES_S
        until_us = max((each.time_us for arrived, each in self._arrived if arrived <= due_at), default=None)
        due = [each for _, each in self._arrived if until_us is not None and each.time_us <= until_us]
        self._arrived = [pair for pair in self._arrived if until_us is None or pair[1].time_us > until_us]
        marks = {each.path: each.time_us for each in due} | {_BY_SERVER_TIME: self._by_server_time}
        values, self._before_next = self._before_next + self._values(due), []
        return Batch(self._items, values, marks)

    async def close(self) -> None:
        with contextlib.suppress(Exception):  # It may have gone, or never have answered.
            await asyncio.wait_for(self._client.disconnect(), 2)

    def datachange_notification(self, node: Node, _: object, notice: Any) -> None:
        if not (path := self._paths.get(node.nodeid)):
            return
        data = notice.monitored_item.Value
        if not self._by_server_time and path in self._latest and _has_no_clock(self._latest[path], data):
            self._change_clocks()
        self._latest[path] = data
        self._arrived.append((time.monotonic(), self._sample(path, data)))

    def _change_clocks(self) -> None:
        """What has come so far ends like a recording, and the present values begin anew by the server's time."""
        earlier, self._by_server_time = self._values([each for _, each in self._arrived]), True
        present = [self._sample(path, data) for path, data in self._latest.items()]
        newest_us = max(each.time_us for each in present)
        self._before_next += [*earlier, Value(None, ENDED)]
        self._arrived = [(0, replace(each, time_us=newest_us)) for each in present]

    def _sample(self, path: str, data: ua.DataValue) -> Sample:
        status = data.StatusCode or ua.StatusCode()
        value = data.Value.Value if data.Value and not status.is_bad() else None
        source_us = None if self._by_server_time else _time_us(data.SourceTimestamp)
        time_us = source_us or _time_us(data.ServerTimestamp) or microseconds(datetime.now(UTC))
        text = value.Text if isinstance(value, ua.LocalizedText) else value
        return Sample(time_us, path, text, status.value & _OVERFLOW_BITS == _OVERFLOW_BITS)

    def status_change_notification(self, _: object) -> None:
        self._ended = True

    async def _secure(self, security: str) -> None:
        """A server refuses a client whose URI is not the one in its certificate."""
        try:
            policy, mode, certificate, *files = (part.strip() for part in security.split(","))
            policy, mode = _POLICIES[key(policy.rpartition("#")[2])], _MODES[key(mode)]
            extensions = (await uacrypto.load_certificate(certificate)).extensions
            names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
            self._client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        except (ValueError, LookupError, OSError, x509.ExtensionNotFound) as error:
            raise InputError(
                f"its security can't be used ({error}). Write POLICY,MODE,CERTIFICATE,KEY. The policy is one of "
                f"{listing(_POLICIES.values())}, the mode Sign or SignAndEncrypt, and the certificate must name a URI."
            ) from None
        await self._client.set_security_string(",".join([policy, mode, certificate, *files]))

    async def _root(self) -> ua.NodeId:
        objects, name = self._client.nodes.objects.nodeid, self._machine.node
        if not name or _NODE_ID.fullmatch(name):
            return await self._node_id(name) if name else objects
        level = [objects]
        for _ in range(3):  # A machine lies under Objects, or in a folder there.
            children = [child for children in await self._children(level) for child in children]
            if found := [child.NodeId for child in children if name.rpartition("/")[2] == child.BrowseName.Name]:
                return _local(found[0])
            level = [_local(child.NodeId) for child in children]
        raise InputError(f"it has no node {name} near its top. Give the machine's node by its id, as in ns=2;i=5001.")

    async def _node_id(self, text: str) -> ua.NodeId:
        try:
            if match := re.fullmatch("nsu=([^;]+);(.+)", text):
                text = f"ns={await self._client.get_namespace_index(match[1])};{match[2]}"
            await self._client.get_node(text).read_browse_name()
        except (ValueError, ua.UaError) as error:
            raise InputError(f"it has no node {text} ({error}). Check the id.") from None
        return ua.NodeId.from_string(text)

    async def _children(self, parents: Sequence[ua.NodeId]) -> list[list[ua.ReferenceDescription]]:
        """Without what every server has, which lies in namespace 0."""
        found = []
        for first in range(0, len(parents), _NODES_A_CALL):
            nodes = map(self._client.get_node, parents[first : first + _NODES_A_CALL])
            for node, result in await self._client.browse_nodes(list(nodes)):
                if not result.StatusCode.is_good():  # A server may page only a few of one call's nodes.
                    result = (await self._client.browse_nodes([node]))[0][1]
                found.append([each for each in result.References or () if _is_part(each)])
        return found

    async def _browse(self, level: Mapping[ua.NodeId, str]) -> None:
        """Level by level, so that a node gets its shortest path, and a large server's top is seen whole."""
        while level and len(self._paths) < _MOST_NODES:
            parents, level = level, {}
            for above, children in zip(parents.values(), await self._children(list(parents)), strict=True):
                for child in children:
                    node_id, path = _local(child.NodeId), f"{above}/{child.BrowseName.Name}".lstrip("/")
                    if node_id not in self._paths:
                        level[node_id] = self._paths[node_id] = path
                        if child.NodeClass == ua.NodeClass.Variable:
                            self._variables[path] = node_id

    async def _choose(self) -> Items:
        lists = {path: node_id for node_id, path in self._paths.items() if umati.TOOL_LIST.fullmatch(path)}
        if len(lists) > 1:
            raise ItemError(f"it has several machines, with {listing(lists)}. Name this one's as `node`.")
        self._tool_list = next(iter(lists.values()), None)
        offered = {
            path: umati.item_of(path, node_id.to_string())
            for path, node_id in self._variables.items()
            if not umati.is_in_tool(path)
        }
        for name in self._machine.choice.names:
            if _NODE_ID.fullmatch(name) and not items_named(name, list(offered.values())):
                node_id = await self._node_id(name)
                own_name = (await self._client.get_node(node_id).read_browse_name()).Name
                path = self._paths.setdefault(node_id, f"{name}/{own_name}")
                self._variables[path], offered[path] = node_id, Item(path, (name,))
        listed = [umati.LISTED_TOOL] if self._tool_list else []
        roles = {"asset": "none", **self._machine.choice.roles}
        items = choose_items([*offered.values(), *listed], replace(self._machine.choice, roles=roles))
        if items.roles["tool"] == umati.LISTED_TOOL.name:
            return replace(items, roles={**items.roles, "asset": umati.LISTED_ASSET})
        return items

    async def _subscribe(self) -> None:
        wanted = self._items.names
        paths = [path for path in self._variables if path in wanted or umati.describes_tool(path)]
        paths = [path for path in paths if path not in self._followed]
        for first in range(0, len(paths), _NODES_A_CALL):
            some = paths[first : first + _NODES_A_CALL]
            nodes = [self._client.get_node(self._variables[path]) for path in some]
            results = await self._subscription.subscribe_data_change(
                nodes, queuesize=_QUEUED_A_NODE, sampling_interval=ua.Duration(_SAMPLE_EVERY_MS)
            )
            for path, result in zip(some, results, strict=True):
                if not isinstance(result, ua.StatusCode):
                    self._followed.add(path)
                elif path in wanted:
                    raise InputError(f"{path} can't be followed ({result.name}). Check the user's right to read it.")

    async def _first_samples(self) -> list[Sample]:
        """A subscription begins with each node's present value."""
        async with asyncio.timeout(_REPLY_WITHIN_S):
            while len({each.path for _, each in self._arrived}) < len(self._followed):
                await asyncio.sleep(0.05)
        first = {each.path: each for _, each in reversed(self._arrived)}
        self._arrived = [pair for pair in self._arrived if pair[1] is not first[pair[1].path]]
        return list(first.values())

    async def _missed(
        self, marks: Mapping[str, int], current: list[Sample]
    ) -> tuple[list[Sample], list[Sample]] | None:
        """The values that stand since the marks, and the changes since. None if a change that matters is unknown."""
        vital = self._items.with_roles(*VITAL_ROLES)
        standing, changes = [], []
        for now in current:
            if now.time_us == marks.get(now.path):
                standing.append(now)
                continue
            history = await self._history(now, marks[now.path]) if now.path in marks else []
            if history:
                standing.append(history[0])
                changes += [each for each in history[1:] if each.time_us < now.time_us]
            elif now.path in vital or (umati.LISTED_TOOL.name in vital and umati.shows_use(now.path)):
                return None
            elif not umati.is_in_tool(now.path):
                # The present load or life counter may be another tool's, so it says nothing of the time before.
                standing.append(replace(now, time_us=0, value=None))
            changes.append(now)
        # A value that was only written again is announced to nobody, so it may be older than the last that was.
        heard_us = max(marks.values())
        earlier = [each for each in changes if each.time_us < heard_us]
        return standing + earlier, [each for each in changes if each.time_us >= heard_us]

    async def _history(self, now: Sample, since_us: int) -> list[Sample]:
        """From the value that stood at that time. Nothing if the server no longer has it, or keeps no history."""
        node = self._client.get_node(self._variables[now.path])

        async def read(from_us: int, to_us: int, most: int = 0) -> list[Sample]:
            kept = await node.read_raw_history(moment_of(from_us), moment_of(to_us), most, return_bounds=False)
            return [self._sample(now.path, each) for each in kept]

        with contextlib.suppress(ua.UaStatusCodeError):
            # This reads backwards. A value that was only written again has a new time, and no entry of its own.
            stood = await read(since_us, 0, most=1) if since_us < now.time_us else []
            for wait_s in _HISTORY_LAGS_S if stood else ():
                await asyncio.sleep(wait_s)
                history = stood + await read(since_us + 1, now.time_us + 1)
                if history[-1].value == now.value:
                    return history
        return []

    async def _list_tools(self, tool_list: ua.NodeId) -> None:
        """Lists the tools again, since each that comes or goes adds or removes a node."""
        above, self._listed_at = self._paths[tool_list], time.monotonic()
        present = {_local(child.NodeId) for child in (await self._children([tool_list]))[0]}
        for node_id, path in list(self._paths.items()):
            if path.rpartition("/")[0] == above and node_id not in present:
                self._tools.remove(path)
                self._paths = {id_: each for id_, each in self._paths.items() if not f"{each}/".startswith(f"{path}/")}
        self._variables = {path: node_id for path, node_id in self._variables.items() if node_id in self._paths}
        self._followed &= self._variables.keys()
        await self._browse({tool_list: above})
        await self._subscribe()

    def _values(self, samples: Sequence[Sample]) -> list[Value]:
        values: list[Value] = []
        in_order = sorted(samples, key=lambda each: each.time_us)
        for time_us, group in itertools.groupby(in_order, key=lambda each: each.time_us):
            together = list(group)
            for each in together:
                self._tools.note(each.path, each.value)
            values += self._tools.values(time_us)
            values += [
                Value(time_us, each.path, self._plain(each)) for each in together if not umati.is_in_tool(each.path)
            ]
        return values + list(self._tools.values(None))

    def _plain(self, sample: Sample) -> Any:
        if isinstance(sample.value, ua.NodeId):  # A maker's node for the active tool may point into the tool list.
            return self._tools.number_of(self._paths.get(_local(sample.value), "")) or "0"
        return umati.plain(sample.path, sample.value)


def _is_part(reference: ua.ReferenceDescription) -> bool:
    is_instance = reference.NodeClass in (ua.NodeClass.Object, ua.NodeClass.Variable)
    is_own = reference.NodeId.NamespaceIndex != 0 and not getattr(reference.NodeId, "ServerIndex", 0)
    return reference.IsForward and is_instance and is_own


def _local(node_id: ua.NodeId) -> ua.NodeId:
    """A reference gives an expanded id."""
    return ua.NodeId(node_id.Identifier, node_id.NamespaceIndex)


def _time_us(moment: datetime | None) -> int | None:
    """A null time comes as the year 1601."""
    return microseconds(moment) if moment and 1970 < moment.year < 9999 else None


def _has_no_clock(before: ua.DataValue, now: ua.DataValue) -> bool:
    """Whether a node's source time is null, or has stood still for a second of the server's time."""
    if not _time_us(now.SourceTimestamp):
        return True
    passed_us = (_time_us(now.ServerTimestamp) or 0) - (_time_us(before.ServerTimestamp) or 0)
    return now.SourceTimestamp == before.SourceTimestamp and passed_us >= SECOND_US
