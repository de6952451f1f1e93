"""What benchmarks/serving.py sends. Bodies are made beforehand, so that the client takes little of the two cores."""

import http.client
import io
import itertools
import json
import time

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
                yield "/v1/passes", JSON, [json.dumps(fields)[:-1].encode() + b', "signals": ', encoded, b"}"]
                continue
            fields["settings"] = json.dumps(pass_.settings)
            parts = [f'name="{name}"\r\n\r\n{value}\r\n' for name, value in fields.items()]
            parts.append(f'name="file"; filename="pass.{kind}"\r\n\r\n')
            head = "".join(f"--{BOUNDARY}\r\nContent-Disposition: form-data; {part}" for part in parts)
            yield "/v1/passes", FORM, [head.encode(), encoded, f"\r\n--{BOUNDARY}--\r\n".encode()]


def holes(life=20, machines=10):
    """Endless calls for the process that has indicators alone."""
    while True:
        tool = next(_tools)
        for number in range(1, life + 1):
            body = {"process": "drilling", "tool": f"D{tool}", "pass": number, "machine": f"m{tool % machines}"}
            body |= {"settings": {"material": "steel"}, "indicators": rig.drilled(number, max(life, 20))[0]}
            yield "/v1/passes", JSON, [json.dumps(body).encode()]


def gets(path):
    return itertools.repeat((path, None, []))


class Caller:
    def __init__(self, server, calls):
        self.connection, self.calls = http.client.HTTPConnection("127.0.0.1", server.port), calls

    def one_ms(self):
        path, content_type, parts = next(self.calls)
        headers = {"Content-Type": content_type, "Content-Length": sum(map(len, parts))} if parts else {}
        started = time.perf_counter()
        self.connection.request("POST" if parts else "GET", path, parts or None, headers)
        reply = self.connection.getresponse()
        text = reply.read()
        assert reply.status == (201 if parts else 200), text
        return 1000 * (time.perf_counter() - started)

    def times_ms(self, count, warm_up=3):
        return [self.one_ms() for _ in range(warm_up + count)][warm_up:]
