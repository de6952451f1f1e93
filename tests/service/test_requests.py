"""Rubbish, and calls past a limit."""

import contextlib
import gzip
import json
import socket

import pytest

from tests.service import rig
from tests.service.calls import codes, cut, hole, kind_of, measure, milled, post
from toolwear_services import settings

JSON = {"Content-Type": "application/json"}
FORM = {"process": "demo-milling", "pass": "1", "settings": '{"rake_deg": 12}'}


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"tool_age": 3}, "tool_age", "tool_age_s"),
        ({"tool": ""}, "tool", ""),
        ({"tool": "a\0b"}, "tool", ""),
        ({"tool": "\ud800"}, "tool", ""),
        ({"pass": 0}, "pass", "1"),
        ({"pass": 1.5}, "pass", "integer"),
        ({"pass": True}, "pass", "number"),
        ({"pass": 10**30}, "pass", ""),
        ({"ended_at": "yesterday"}, "ended_at", ""),
        ({"tool_age_s": float("nan")}, "tool_age_s", "finite"),
        ({"sample_rate_hz": 20_000}, "sample_rate_hz", "2500"),
        ({"settings": {}}, "settings.rake_deg", "missing"),
        ({"settings": {"rake_deg": float("nan")}}, "settings.rake_deg", ""),
        ({"settings": {"rake_deg": [12]}}, "settings.rake_deg", ""),
        ({"signals": None}, "signals", "bending_x"),
        ({"signals": {"bending_x": [1, 2]}}, "signals.bending_y", "bending_y"),
        ({"signals": {"bending_x": [1, 2], "bending_y": [1]}}, "signals", ""),
        ({"signals": {"bending_x": [1, 2], "bending_y": [1, "two"]}}, "signals.bending_y", ""),
        ({"signals": {"bending_x": [1, 2], "bending_y": [[1, 2]]}}, "signals.bending_y", ""),
        ({"signals": {"bending_x": [1, 2], "bending_y": [[1], [2]]}}, "signals.bending_y", ""),
        ({"signals": {"bending_x": [1, 2], "bending_y": 3}}, "signals.bending_y", ""),
    ],
)
def test_a_bad_field_is_named_and_nothing_is_stored(plain_server, tool, changes, field, words):
    reply = plain_server.http.post("/v1/passes", content=json.dumps(cut(tool, 1) | changes), headers=JSON)
    assert (reply.status_code, kind_of(reply)) == (422, "invalid")
    assert reply.json()["field"].startswith(field)
    assert words in reply.json()["detail"].replace("2,500", "2500")
    assert plain_server.http.get("/v1/passes", params={"tool": tool}).json()["items"] == []


@pytest.mark.parametrize("sample", [None, float("nan"), float("inf")])
def test_samples_that_are_no_numbers_are_a_bad_signal(plain_server, tool, sample):
    body = cut(tool, 1)
    body["signals"]["bending_x"] = [sample] * len(body["signals"]["bending_x"])
    reply = plain_server.http.post("/v1/passes", content=json.dumps(body), headers=JSON)
    assert reply.status_code == 201
    assert "bad_signal" in codes(reply.json())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_json_as_windows_writes_it_is_the_same_pass(plain_server, tool, encoding):
    body = cut(f"{tool} ä", 1)
    first = post(plain_server, body)
    text = json.dumps(body, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    assert plain_server.http.post("/v1/passes", content=text.encode(encoding), headers=JSON).json() == first


@pytest.mark.parametrize(
    ("content", "headers", "kind"),
    [
        (b"", JSON, "malformed"),
        (b'{"process": "drill', JSON, "malformed"),
        (b"[" * 50_000, JSON, "malformed"),
        (b"[]", JSON, "invalid"),
        (b'{"pass": 1, "pass": 2, "signals": {}}', JSON, "invalid"),
        (b"{}", {"Content-Type": "text/plain"}, "unsupported-type"),
        (b"{}", {"Content-Type": "application/x-www-form-urlencoded"}, "unsupported-type"),
        (b"{}", {"Content-Type": "application/vnd.bentoml+pickle"}, "unsupported-type"),
        (gzip.compress(b"{}", mtime=0), JSON | {"Content-Encoding": "gzip"}, "unsupported-type"),
        (
            b"--b\r\nContent-Disposition: form-data; name=a\r\n\r\n1",
            {"Content-Type": "multipart/form-data; boundary=b"},
            "malformed",
        ),
        (b"rubbish", {"Content-Type": "multipart/form-data"}, "malformed"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_body_that_is_no_pass(plain_server, content, headers, kind):
    assert kind_of(plain_server.http.post("/v1/passes", content=content, headers=headers)) == kind


@pytest.mark.parametrize(
    ("changes", "file", "field"),
    [
        ({}, b"", "file"),
        ({}, rig.npy(milled()[0].signals)[:5000], "file"),
        ({"sample_rate_hz": "1000"}, rig.npy(milled()[0].signals), "sample_rate_hz"),
        ({"settings": "rake_deg=12"}, rig.npy(milled()[0].signals), "settings"),
        ({"file": "pass.csv"}, None, "file"),
        ({}, None, "signals"),
    ],
    ids=["empty", "truncated", "rate", "settings", "name for file", "no file"],
)
def test_a_bad_form(plain_server, tool, changes, file, field):
    files = None if file is None else {"file": ("pass.npy", file)}
    reply = plain_server.http.post("/v1/passes", data=FORM | {"tool": tool} | changes, files=files)
    assert (kind_of(reply), reply.json()["field"]) == ("invalid", field)


@pytest.mark.parametrize("wear_um", [0.21, [0.21, 0.18], -5, 210_000, [], True, "much"])
def test_wear_that_cannot_be_micrometres_is_refused(plain_server, tool, wear_um):
    post(plain_server, hole(tool, 1))
    assert measure(plain_server, tool, wear_um, 422)["field"] == "wear_um"


def test_what_does_not_exist(plain_server, tool):
    http = plain_server.http
    for reply in (
        http.post("/v1/passes", json=hole(tool, 1, process="driling")),
        http.get("/v1/tools?process=driling"),
    ):
        assert kind_of(reply) == "unknown-process"
        assert "drilling" in reply.json()["detail"]
    assert kind_of(http.get("/v2/passes")) == "not-found"
    assert kind_of(http.delete("/v1/measurements")) == "method-not-allowed"
    assert kind_of(http.get("/v1/tools?action=stop")) == "invalid"
    assert kind_of(http.get("/v1/tools?machien=m1")) == "invalid"


def announced(server, size):
    """A connection that has sent the head of a pass, and none of its body. It hears 100 once the body is awaited."""
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=10)
    head = f"POST /v1/passes HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: {size}"
    connection.sendall(f"{head}\r\nExpect: 100-continue\r\n\r\n".encode())
    return connection


def test_a_body_past_the_limit_is_refused_before_it_is_sent(plain_server):
    with announced(plain_server, settings.MAX_PASS_BYTES + 1) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_body_of_no_stated_length_is_cut_off_at_the_limit(plain_server):
    reply = plain_server.http.post("/v1/measurements", content=iter([b" " * 60_000] * 2), headers=JSON)
    assert kind_of(reply) == "too-large"


def test_what_would_expand_past_a_limit_is_refused(plain_server, tool):
    many = b'{"signals": {"bending_x": [' + b"0," * (settings.MAX_JSON_VALUES + 1) + b"0]}}"
    assert kind_of(plain_server.http.post("/v1/passes", content=many, headers=JSON)) == "too-large"
    packed = {"file": ("pass.csv.gz", gzip.compress(b"0,0\n" * 2**20) * 70)}
    assert kind_of(plain_server.http.post("/v1/passes", data=FORM | {"tool": tool}, files=packed)) == "too-large"


def test_a_full_queue_gives_503_and_the_lists_still_answer(plain_server, tool):
    with contextlib.ExitStack() as waiting:
        for _ in range(settings.MAX_WAITING_CALLS):
            assert waiting.enter_context(announced(plain_server, 10)).recv(12) == b"HTTP/1.1 100"
        reply = plain_server.http.post("/v1/passes", json=hole(tool, 1))
        assert (kind_of(reply), reply.headers["retry-after"]) == ("busy", "1")
        assert plain_server.http.get("/v1/tools").status_code == 200
    rig.until(lambda: plain_server.http.post("/v1/passes", json=hole(tool, 1)).status_code == 201, "the queue to drain")


def test_a_call_has_one_log_line_with_its_request_id(plain_server, tool):
    reply = plain_server.http.post("/v1/passes", json=cut(tool, 1), headers={"X-Request-ID": "mes-41"})
    assert reply.headers["x-request-id"] == "mes-41"
    (line,) = rig.until(lambda: [line for line in plain_server.log() if line.get("request_id") == "mes-41"], "the log")
    assert (line["message"], line["status"], line["tool"]) == ("POST /v1/passes", 201, tool)
    assert {"featurizer_ms", "forecast_ms", "classify_ms"} < line.keys()
