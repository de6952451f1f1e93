"""A simulated process whose right answers are known, and Prometheus and Alertmanager on loopback."""

import contextlib
import dataclasses
import itertools
import shutil
import subprocess
from pathlib import Path

import httpx
import numpy as np
import pytest
import yaml

from tests.service.rig import free_port, until
from toolwear.datasets.dataset import Row, write_passes
from toolwear.drift.reference import reference_of
from toolwear.events import Observation
from toolwear.features.extract import BASE_SETS, extract
from toolwear.models.bundle import Bundle, pack, unpack
from toolwear.passes import Pass
from toolwear.process import write_process
from toolwear.process_file import process_from
from toolwear_training.fitting.drift import fit_reference
from toolwear_training.life import Life

DEPLOY = Path(__file__).parents[2] / "deploy"
FACING = process_from(
    {
        "severe_above_um": 300,
        "sample_rate_hz": 1000,
        "channels": ["force", "vibration"],
        "indicators": ["power"],
        "settings": ["feed", "material"],
        "simulated": True,
    },
    "the test",
)
TOOLS, LIFE = 6, 12
PACE = {"brass": 0.4, "iron": 0.7}


def cuts(seed, *, passes=LIFE, feed=None, material="steel", gains=(1, 1), pace=1):
    """One edge's passes, signals and wear. Wear doubles every signal, feed scales them, and tools differ by 3%."""
    random = np.random.default_rng(seed)
    feed, own = feed or (0.1, 0.15, 0.2)[seed % 3], random.lognormal(0, 0.03, 3)
    for number in range(1, passes + 1):
        wear_um = 40 + 280 * number / LIFE * own[2] * pace * PACE.get(material, 1)
        load = own * random.lognormal(0, 0.02, 3) * (1 + wear_um / 300) * feed**0.7
        signals = np.array([load[0] * random.normal(500, 25, 256), load[1] * random.normal(0, 3, 256)])
        pass_ = Pass(f"T{seed}", number, {"feed": feed, "material": material}, {"power": 20 * load[2]})
        yield pass_, signals * np.array(gains)[:, None], wear_um


def observed(pass_, signals):
    features = extract(FACING, pass_, signals, BASE_SETS)
    return Observation(pass_, features.values, features.faults)


def played(*seeds, **options):
    return [observed(pass_, signals) for seed in seeds for pass_, signals, _ in cuts(seed, **options)]


def lives(tools=TOOLS):
    wear_um = [{pass_.number: wear for pass_, _, wear in cuts(seed)} for seed in range(tools)]
    return [Life(f"T{seed}", tuple(played(seed)), wear_um[seed], (None,) * LIFE) for seed in range(tools)]


def fitted(training, process=FACING):
    """A reference, as it comes out of a bundle."""
    return reference_of(unpack(pack(Bundle("facing", process, drift=fit_reference(process, training)))))


def write_dataset(folder, edges):
    """`edges` are what `cuts` gives."""
    folder.mkdir(exist_ok=True)
    rows = []
    for pass_, signals, wear_um in itertools.chain(*edges):
        np.save(file := folder / f"{pass_.tool}-{pass_.number}.npy", signals.T)
        rows.append(Row(pass_, file, wear_um, True))
    write_process(folder / "process.yaml", FACING)
    write_passes(folder, FACING, rows)
    return folder


def send(client, edge, *, process="facing", machine=None):
    """The last answer to what `cuts` gives. A machine uses one tool name for all its edges, as in a plant."""
    if machine:
        client.change_tool(process, machine, "worn")
    for pass_, signals, _ in edge:
        fields = vars(pass_) | {"tool": machine or pass_.tool, "machine": machine}
        answer = client.send_pass(process, signals=dict(zip(FACING.channels, signals, strict=True)), **fields)
    return answer


def with_indicators(passes, **indicators):
    return [dataclasses.replace(each, pass_=dataclasses.replace(each.pass_, indicators=indicators)) for each in passes]


def program(*names):
    if not (found := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip(f"{names[0]} is not installed")
    return found


@contextlib.contextmanager
def listening(command, ready_url, log, **options):
    """A program, from when it answers until the block ends."""

    def ready():
        assert process.poll() is None, log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(ready_url, trust_env=False).status_code == 200
        return False

    with log.open("w") as stream:
        process = subprocess.Popen(command, stdout=stream, stderr=stream, **options)
    try:
        until(ready, ready_url, seconds=180)
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
        process.wait()


@contextlib.contextmanager
def prometheus(folder, gateways, key, alertmanagers=()):
    """With the shipped configuration and rules, but for addresses and waiting times. Yields its address."""
    config = yaml.safe_load((DEPLOY / "prometheus/prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["alerting"]["alertmanagers"][0]["static_configs"] = [{"targets": list(alertmanagers)}]
    job, _ = config["scrape_configs"]
    config["scrape_configs"] = [job]
    del job["dns_sd_configs"]
    job["static_configs"] = [{"targets": [f"127.0.0.1:{port}" for port in gateways]}]
    job["authorization"]["credentials_file"] = "key"
    rules = yaml.safe_load((DEPLOY / "prometheus/alerts.yml").read_text(encoding="utf-8"))
    for group in rules["groups"]:
        for rule in group["rules"]:
            rule.pop("for", None)
    for name, text in {"prometheus.yml": yaml.dump(config), "alerts.yml": yaml.dump(rules), "key": key}.items():
        (folder / name).write_text(text)
    address = f"127.0.0.1:{free_port()}"
    command = [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
    command += [f"--web.listen-address={address}", "--rules.alert.resend-delay=1s"]
    with listening(command, f"http://{address}/-/ready", folder / "prometheus.log", cwd=folder):
        yield address


def query(address, expression):
    reply = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False).json()
    assert reply["status"] == "success", reply
    return reply["data"]["result"]


@contextlib.contextmanager
def alertmanager(folder, receiver_url):
    """With the shipped routes, but no waiting. Each receiver posts to its own name under the URL."""
    config = yaml.safe_load((DEPLOY / "alertmanager/alertmanager.yml").read_text())
    config["route"] |= {"group_wait": "0s", "group_interval": "1s"}
    for receiver in config["receivers"]:
        receiver["webhook_configs"] = [{"url": f"{receiver_url}/{receiver['name']}"}]
    (folder / "alertmanager.yml").write_text(yaml.dump(config))
    address = f"127.0.0.1:{free_port()}"
    command = [program("prometheus-alertmanager", "alertmanager"), "--config.file=alertmanager.yml"]
    command += ["--storage.path=silences", "--cluster.listen-address=", f"--web.listen-address={address}"]
    with listening(command, f"http://{address}/-/ready", folder / "alertmanager.log", cwd=folder):
        yield address
