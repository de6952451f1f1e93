"""The HTTP API from Python, with retries that are safe."""

import json
import logging
import os
import random
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from toolwear.errors import InputError, ToolwearError

LONGEST_WAIT_S = 5
ACTION_NOW = "Toolwear-Action-Now"
"""The header that has the running edge's action, where the stored answer to a repeat is calmer."""

log = logging.getLogger(__name__)


class ServiceError(ToolwearError):
    """The server refused a call, or could not be reached in time. `problem` holds its problem details, if any."""

    def __init__(self, message: str, status: int | None = None, problem: Mapping[str, Any] | None = None) -> None:
        super().__init__(message)
        self.status, self.problem = status, problem or {}


class Client:
    """A call that gets 503, or no reply, is made again for up to `patience_s`. Threads may share a client.

    `key` defaults to the first of `TOOLWEAR_API_KEYS`, or else of the admin or the read keys. `by` names who writes,
    for the journal. A `process` of None leaves it to the tool list.
    """

    def __init__(
        self, url: str, *, key: str | None = None, by: str | None = None, timeout_s: float = 30, patience_s: float = 60
    ) -> None:
        listed = ",".join(os.environ.get(f"TOOLWEAR_{kind}_KEYS", "") for kind in ("API", "ADMIN", "READ"))
        key = key or listed.strip(", ").split(",")[0].strip()
        headers = {b"Authorization": f"Bearer {key}".encode()} if key else {}
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL as error:
            raise InputError(f"{url} is no address: {error}. Give one such as http://localhost:3000.") from None
        # A plant's HTTP_PROXY can't reach this machine's loopback, and must not get its signals.
        local = address.host in ("localhost", "127.0.0.1", "::1")
        self._http = httpx.Client(base_url=address, headers=headers, timeout=timeout_s, trust_env=not local)
        self.patience_s, self.by = patience_s, by

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def send_pass(
        self,
        process: str | None,
        tool: str,
        number: int | None = None,
        *,
        id: str | None = None,
        cut_s: float | None = None,
        next_cut_s: float | None = None,
        operation: str | None = None,
        loads: Mapping[str, float] | None = None,
        control_life: Mapping[str, float] | None = None,
        signals: Mapping[str, Any] | None = None,
        file: str | Path | None = None,
        settings: Mapping[str, float | str] | None = None,
        indicators: Mapping[str, float | None] | None = None,
        edge: int | None = None,
        machine: str | None = None,
        ended_at: str | datetime | None = None,
        tool_age_s: float | None = None,
        sample_rate_hz: float | None = None,
        explain: bool = False,
    ) -> dict[str, Any]:
        """The pass's assessment. `signals` maps channels to lists or arrays; a signal `file` is quicker.

        With no `number` the server counts. With no `id` either, one is made up, which covers this call's own retries.
        """
        call_id = uuid.uuid4().hex if number is None and id is None else id
        name = self._named(process, tool, edge=edge, machine=machine, id=call_id, **{"pass": number})
        fields = name | _given(ended_at=_time(ended_at), tool_age_s=tool_age_s, sample_rate_hz=sample_rate_hz)
        fields |= _given(cut_s=cut_s, next_cut_s=next_cut_s, operation=operation)
        values = _given(settings=settings, indicators=indicators, signals=signals)
        values |= _given(loads=loads, control_life=control_life)
        query = {"explain": "true"} if explain else None
        if file is None:
            return self._post("/v1/passes", fields | values, params=query)
        form = {name: str(value) for name, value in fields.items()} | {
            name: _json(each) for name, each in values.items()
        }
        try:
            upload = {"file": (Path(file).name, Path(file).read_bytes())}
        except OSError as error:
            raise InputError(f"{file} can't be read: {error.strerror}. Check the path.", "file") from None
        return self._call("POST", "/v1/passes", data=form, files=upload, params=query)

    def measure(
        self,
        process: str | None,
        tool: str,
        wear_um: float | Sequence[float] | None,
        *,
        number: int | None = None,
        edge: int | None = None,
        confirm: bool = False,
        at: str | datetime | None = None,
        replaces: int | None = None,
    ) -> dict[str, Any]:
        """The edge's assessment as of now. `number` is the pass, by default the edge's last. None withdraws."""
        seen = {"wear_um": wear_um} | _given(confirm=confirm or None, at=_time(at), replaces=replaces)
        return self._inspect(process, tool, number, edge, seen)

    def judge(
        self,
        process: str | None,
        tool: str,
        judged: str | None,
        *,
        number: int | None = None,
        edge: int | None = None,
        at: str | datetime | None = None,
        replaces: int | None = None,
    ) -> dict[str, Any]:
        """As `measure`, with `good`, `worn` or `broken` in place of the wear."""
        return self._inspect(process, tool, number, edge, {"judged": judged} | _given(at=_time(at), replaces=replaces))

    def change_tool(
        self,
        process: str | None,
        tool: str,
        reason: str,
        *,
        edge: int | None = None,
        after_pass: int | None = None,
        id: str | None = None,
        at: str | datetime | None = None,
    ) -> dict[str, Any]:
        """End an edge, by default the running one. The passes after `after_pass`, or after `at`, go to the next."""
        if edge is None and id is None and at is None:  # It is looked up first, so that a retry can't end the next.
            edge = next((running["edge"] for running in self.tools(process, tool=tool)), None)
        body = self._named(process, tool, edge=edge, reason=reason, after_pass=after_pass, id=id, at=_time(at))
        return self._post("/v1/tool-changes", body)

    def report_gap(
        self,
        process: str | None,
        tool: str,
        *,
        id: str | None = None,
        missed_s: float | None = None,
        at: str | datetime | None = None,
    ) -> dict[str, Any]:
        """Say that the tool may have cut passes that nobody counted, for at most `missed_s`."""
        return self._post(
            "/v1/gaps", self._named(process, tool, id=id or uuid.uuid4().hex, missed_s=missed_s, at=_time(at))
        )

    def set_count(
        self,
        process: str | None,
        tool: str,
        *,
        passes: int | None = None,
        cut_s: float | None = None,
        life_used: float | None = None,
        id: str | None = None,
        at: str | datetime | None = None,
    ) -> dict[str, Any]:
        """Say how much the running edge has cut in all, in one of three ways."""
        amount = _given(passes=passes, cut_s=cut_s, life_used=life_used)
        return self._post("/v1/counts", self._named(process, tool, id=id or uuid.uuid4().hex, at=_time(at), **amount))

    def void_pass(
        self,
        process: str | None,
        tool: str,
        number: int | None = None,
        *,
        edge: int | None = None,
        id: str | None = None,
    ) -> dict[str, Any]:
        """The edge's assessment without the pass that `number` or `id` names. `edge` is by default the tool's last."""
        if id is None and number is not None:
            # Passes that the server numbered close up behind a voided one, so a retry must name it by its id.
            edge = edge or max((each["edge"] for each in self.edges(process, tool=tool)), default=None)
            named = self._items("/v1/passes", process=process, tool=tool, edge=edge, **{"pass": number})
            id = next((answer.get("id") for answer in named), None)
        query = self._named(process, tool, edge=edge, id=id, **{"pass": number})
        return self._call("DELETE", "/v1/passes", params=query)

    def undo_change(self, process: str | None, tool: str, edge: int) -> dict[str, Any]:
        """Undo the change that ended this edge. The passes since then continue it."""
        # Its last pass is looked up first, so that a retry can't undo the change after it.
        after_pass = next((each["passes"] for each in self.edges(process, tool=tool) if each["edge"] == edge), None)
        query = self._named(process, tool, edge=edge, after_pass=after_pass)
        return self._call("DELETE", "/v1/tool-changes", params=query)

    def rename_tool(self, process: str | None, tool: str, to: str, *, moved: bool = False) -> dict[str, Any]:
        """`moved` says that the cutter went to another pocket or machine, whose own last edge has ended."""
        return self._post("/v1/tool-renames", self._named(process, tool, to=to, moved=moved or None))

    def passes(self, process: str, tool: str | None = None, *, edge: int | None = None) -> list[dict[str, Any]]:
        """The answers as they were given."""
        return list(self._items("/v1/passes", process=process, tool=tool, edge=edge))

    def tools(
        self,
        process: str | None = None,
        *,
        machine: str | None = None,
        action: str | None = None,
        tool: str | None = None,
        search: str | None = None,
        order: str | None = None,
        due_within_s: float | None = None,
    ) -> list[dict[str, Any]]:
        """Each running edge's assessment as of now, by name or, with `order="urgency"`, the most urgent first."""
        filters = {"process": process, "machine": machine, "action": action, "tool": tool, "search": search}
        return list(self._items("/v1/tools", **filters, order=order, due_within_s=due_within_s))

    def edges(
        self,
        process: str | None = None,
        *,
        machine: str | None = None,
        tool: str | None = None,
        since: str | date | None = None,
    ) -> list[dict[str, Any]]:
        """A row for each edge, ended ones too."""
        return list(self._items("/v1/edges", process=process, machine=machine, tool=tool, since=_time(since)))

    def journal(self, process: str | None = None, tool: str | None = None) -> list[dict[str, Any]]:
        """Tool changes, gaps and corrections, oldest first."""
        return list(self._items("/v1/journal", process=process, tool=tool))

    def machines(self) -> list[dict[str, Any]]:
        """Whether each machine that a collector follows is counted."""
        return list(self._items("/v1/machines"))

    def report_machines(self, reports: Sequence[Mapping[str, Any]]) -> None:
        """For a collector. Each report has `machine` and `status`."""
        self._post("/v1/machines", {"machines": reports})

    def processes(self) -> list[dict[str, Any]]:
        return list(self._items("/v1/processes"))

    def process(self, name: str) -> dict[str, Any]:
        """Its row of `processes`, with its `rules` and any `proposal`."""
        return self._call("GET", _path_of(name))

    def set_rules(self, process: str, rules: Mapping[str, Any], *, by: str | None = None) -> dict[str, Any]:
        """Give a process these rules and no others. A new one is made. This and the next calls need an admin key."""
        return self._call("PUT", _path_of(process), json={**rules, "by": by})

    def change_rules(self, process: str, rules: Mapping[str, Any], *, by: str | None = None) -> dict[str, Any]:
        """Change only these rules. None resets one."""
        return self._call("PATCH", _path_of(process), json={**rules, "by": by})

    def start_trial(self, process: str, *, by: str | None = None) -> dict[str, Any]:
        """The next few edges run past the fixed life, and stop for inspections."""
        return self._call("POST", "/v1/trials", json={"process": process, "by": by})

    def end_trial(self, process: str, *, by: str | None = None) -> dict[str, Any]:
        return self._call("DELETE", "/v1/trials", params={"process": process, "by": by or ""})

    def upload_tool_list(
        self, file: str | Path, *, preview: bool = False, same_cutters: bool = False, by: str | None = None
    ) -> dict[str, Any]:
        """What the CSV file or workbook has changed or, with `preview`, would change."""
        query = _given(preview=preview, same_cutters=same_cutters, by=by)
        return self._call("PUT", "/v1/tool-list", content=Path(file).read_bytes(), params=query)

    def upload_past_lives(
        self, file: str | Path, *, process: str | None = None, preview: bool = False, by: str | None = None
    ) -> dict[str, Any]:
        """Bring in a shop's own log of changes. A row that came before is left out."""
        query = _given(process=process, preview=preview, by=by)
        return self._call("POST", "/v1/past-lives", content=Path(file).read_bytes(), params=query)

    def tool_list(self) -> list[dict[str, Any]]:
        """The rows of the tool list."""
        return self._call("GET", "/v1/tool-list", params={"format": "json"})["items"]

    def drift(self, process: str, *, machine: str | None = None) -> dict[str, Any]:
        return self._call("GET", "/v1/drift", params=_given(process=process, machine=machine))

    def _named(self, process: str | None, tool: str, **fields: Any) -> dict[str, Any]:
        return _given(process=process, tool=tool, by=self.by, **fields)

    def _inspect(
        self, process: str | None, tool: str, number: int | None, edge: int | None, seen: dict[str, Any]
    ) -> dict[str, Any]:
        # The pass is looked up first, so that a retry can't land on a later one.
        if number is None and not seen.keys() & {"at", "replaces"}:
            running = [now for now in self.tools(process, tool=tool) if edge in (None, now["edge"])]
            number = running[0]["pass"] if running else None
        return self._post("/v1/measurements", self._named(process, tool, edge=edge, **{"pass": number}) | seen)

    def _items(self, path: str, **filters: Any) -> Iterator[dict[str, Any]]:
        cursor = None
        while True:
            page = self._call("GET", path, params=_given(**filters, cursor=cursor, limit=1000))
            yield from page["items"]
            if (cursor := page["next"]) is None:
                return

    def _post(self, path: str, body: Mapping[str, Any], **options: Any) -> dict[str, Any]:
        return self._call("POST", path, content=_json(body), headers={"Content-Type": "application/json"}, **options)

    def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        give_up_at, wait_s = time.monotonic() + self.patience_s, 0.1
        while True:
            try:
                reply = self._http.request(method, path, **options)
            except httpx.TransportError as error:
                place = self._http.base_url.copy_with(userinfo=b"")
                failure = ServiceError(
                    f"{place} gives no reply ({error}). Check the address, and that the server runs."
                )
            else:
                if reply.is_success and reply.headers.get("content-type") == "application/json":
                    return _content(reply)
                failure = _refusal(reply)
                # A proxy says 502 or 504 where the server itself would have given no reply.
                if reply.status_code not in (408, 502, 503, 504):
                    raise failure
                asked_s = reply.headers.get("retry-after", "")
                wait_s = max(wait_s, int(asked_s) if asked_s.isdecimal() else 0)
            if time.monotonic() + wait_s > give_up_at:
                raise failure
            # Clients that failed together should not come back together.
            time.sleep(wait_s * random.uniform(1, 1.3))
            wait_s = min(1.5 * wait_s, LONGEST_WAIT_S)


def _path_of(process: str) -> str:
    return f"/v1/processes/{quote(process, safe='')}"


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _time(when: str | date | None) -> str | None:
    return when.isoformat() if isinstance(when, date) else when


def _json(value: Any) -> bytes:
    """NumPy's values become plain ones. NaN stays NaN: as null, a reading of wear would withdraw another."""
    return json.dumps(value, default=lambda each: dict(each) if isinstance(each, Mapping) else each.tolist()).encode()


def _content(reply: httpx.Response) -> dict[str, Any]:
    content = reply.json()
    if action_now := reply.headers.get(ACTION_NOW):
        log.warning("%s: the pass was sent before. The tool's action is now %s.", content["tool"], action_now)
    return content


def _refusal(reply: httpx.Response) -> ServiceError:
    if reply.headers.get("content-type") != "application/problem+json":
        message = f"{reply.url.path} gave {reply.status_code}, in a form that toolwear doesn't send. Check the address."
        return ServiceError(message, reply.status_code)
    problem = reply.json()
    remedy = " Give the key, or set TOOLWEAR_API_KEYS." if reply.status_code == 401 else ""
    return ServiceError(problem["detail"] + remedy, reply.status_code, problem)
