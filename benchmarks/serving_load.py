"""What benchmarks/serving.py sends. Bodies are made beforehand, so that the client takes little of the two cores."""

import http.client
import io
import itertools
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import numpy as np
import pyarrow.csv

from tests.service import rig

SEVEN_CHANNELS = ("force_x", "force_y", "force_z", "vibration_x", "vibration_y", "vibration_z", "emission")
JSON, FORM = "application/json", "multipart/form-data; boundary=7f3a9c1e5b2d4086a1c3e5f7092b4d6f"
BOUNDARY = FORM.partition("=")[2]

_tools = itertools.count(1)


def seven_channels(signals):
    random = np.random.default_rng(0)
    return signals[[0, 1, 0, 1, 0, 1, 0]] * random.uniform(0.5, 2, (7, 1)) + random.normal(
        0, 0.05, (7, signals.shape[1])
    )


def as_csv(channels, signals):
    pyarrow.csv.write_csv(pyarrow.table(dict(zip(channels, signals.round(4), strict=True))), stream := io.BytesIO())
    return stream.getvalue()


def as_json(channels, signals):
    return json.dumps(dict(zip(channels, signals.round(4).tolist(), strict=True))).encode()


def recorded(process, life, kind):
    """Endless calls: new tools, each through this life of (pass, encoded signals)."""
    while True:
        tool = f"T{next(_tools)}"
        for pass_, encoded in life:
            fields = {"process": process, "tool": tool, "pass": pass_.number, "machine": pass_.machine}
            fields |= {"tool_age_s": pass_.tool_age_s, "settings": pass_.settings}
            if kind == "json":
                head = json.dumps(fields)[:-1] + ', "signals": '
                yield "POST", "/v1/passes", JSON, [head.encode(), encoded, b"}"]
                continue
            fields["settings"] = json.dumps(pass_.settings)
            parts = [f'name="{name}"\r\n\r\n{value}\r\n' for name, value in fields.items()]
            parts.append(f'name="file"; filename="pass.{kind}"\r\n\r\n')
            head = "".join(f"--{BOUNDARY}\r\nContent-Disposition: form-data; {part}" for part in parts)
            yield "POST", "/v1/passes", FORM, [head.encode(), encoded, f"\r\n--{BOUNDARY}--\r\n".encode()]


def hole(tool, number, life=20, process="drilling"):
    """The body of a pass that has indicators alone."""
    values = {"settings": {"material": "steel"}, "indicators": rig.drilled(number, life)[0]}
    return {"process": process, "tool": tool, "pass": number} | values


def holes(process="drilling", life=20):
    """Endless calls: new tools on ten machines, each for so many passes."""
    bodies = [hole("", number, max(life, 20), process) for number in range(1, life + 1)]
    return posts(body | {"tool": f"D{tool}", "machine": f"m{tool % 10}"} for tool in _tools for body in bodies)


def counts():
    """Endless calls of passes that the server numbers."""
    return posts({"process": "turning", "tool": f"C{tool}", "id": n, "cut_s": 30} for tool in _tools for n in range(60))


def posts(bodies, path="/v1/passes", method="POST"):
    for body in bodies:
        if method == "POST":
            yield method, path, JSON, [json.dumps(body).encode()]
        else:
            yield method, f"{path}?{urlencode(body)}", None, []


def gets(path):
    return itertools.repeat(("GET", path, None, []))


class Caller:
    def __init__(self, server, calls):
        self.connection, self.calls = http.client.HTTPConnection("127.0.0.1", server.port), calls

    def one_ms(self):
        method, path, content_type, parts = next(self.calls)
        headers = {"Content-Type": content_type, "Content-Length": sum(map(len, parts))} if parts else {}
        started = time.perf_counter()
        self.connection.request(method, path, parts or None, headers)
        reply = self.connection.getresponse()
        text = reply.read()
        assert reply.status == (201 if (method, path) == ("POST", "/v1/passes") else 200), text
        return 1000 * (time.perf_counter() - started)

    def times_ms(self, count, warm_up=3):
        return [self.one_ms() for _ in range(warm_up + count)][warm_up:]


def compared(what, caller, baseline, most=1.5, *, calls=100):
    """A row for two callers. They take turns, so that both meet the same noise."""
    took_ms, base_ms = np.median([(caller.one_ms(), baseline.one_ms()) for _ in range(calls)], axis=0)
    ratio = took_ms / base_ms
    return what, f"{took_ms:.1f} ms against {base_ms:.1f} ms, {ratio:.2f}×", f"{most}×", ratio <= most


def calls_a_second(servers, new_calls, seconds, meanwhile=lambda: None):
    """16 clients. The calls of each go to the servers in turn."""
    done = threading.Event()

    def send(_):
        calls, sent = new_calls(), 0
        for caller in itertools.cycle([Caller(server, calls) for server in servers]):
            if done.is_set():
                return sent
            sent += bool(caller.one_ms())
        return sent

    with ThreadPoolExecutor(16) as threads:
        started, sent = time.perf_counter(), threads.map(send, range(16))
        try:
            while time.perf_counter() < started + seconds:
                time.sleep(1)
                meanwhile()
        finally:
            done.set()
        return sum(sent) / (time.perf_counter() - started)
