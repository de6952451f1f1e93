"""The unit files, and their commands as plain processes. Only folders and the port are changed."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.monitoring.plant import DEPLOY, listening, program
from tests.service import rig
from toolwear import Client
from toolwear.store import jobs, registry

UNITS = sorted((DEPLOY / "systemd").iterdir())
MANUAL = (DEPLOY.parent / "docs/operations.md").read_text()


@dataclass
class Host:
    root: Path
    port: int = 3000

    def local(self, text):
        text = re.sub(r"(?<![\w/])/(etc|var)/", rf"{self.root}/\1/", text)
        return re.sub(r"(port |:)3000", rf"\g<1>{self.port}", text.replace("/opt/toolwear", sys.prefix))

    def command(self, unit, key="ExecStart"):
        """With the options of `subprocess` that give it what systemd would."""
        lines = re.findall(r"^(\w+)=(.*)", self.local((DEPLOY / f"systemd/{unit}.service").read_text()), re.MULTILINE)
        unit = dict(lines)
        variables = [value for name, value in lines if name == "Environment"]
        variables += Path(unit["EnvironmentFile"]).read_text().splitlines()
        environment = {"PATH": "/usr/bin:/bin", **dict(each.split("=", 1) for each in variables)}
        for kind, folder in (("StateDirectory", "lib"), ("CacheDirectory", "cache")):
            (self.root / "var" / folder / unit.get(kind, "")).mkdir(parents=True, exist_ok=True)
        words = [
            re.sub(r"\$\{(\w+)\}", lambda name: environment.get(name[1], ""), each) for each in shlex.split(unit[key])
        ]
        if (path := os.environ.get("PYTHONPATH")) is not None:
            environment["PYTHONPATH"] = path
        return words, {"cwd": unit["WorkingDirectory"], "env": environment}

    def run(self, unit, key="ExecStart"):
        words, options = self.command(unit, key)
        return subprocess.run(words, check=False, capture_output=True, text=True, **options)


@pytest.fixture
def host(tmp_path):
    """With the keys that the manual's commands make."""
    host = Host(tmp_path, rig.free_port())
    for folder in ("etc/toolwear/exports", "var/backups/toolwear"):
        (tmp_path / folder).mkdir(parents=True)
    (block,) = [each for each in re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL) if "openssl rand" in each]
    subprocess.run(["sh", "-ec", host.local(block)], cwd=tmp_path, check=True)
    return host


def test_systemd_finds_nothing_wrong_with_the_units(tmp_path):
    for unit in UNITS:
        (tmp_path / unit.name).write_text(Host(tmp_path).local(unit.read_text()))
    command = [program("systemd-analyze"), "verify", *(tmp_path / unit.name for unit in UNITS)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "toolwear" in line]) == (0, [])


def test_the_server_does_not_start_without_keys(host):
    assert host.run("toolwear", "ExecStartPre").returncode == 0
    (host.root / "etc/toolwear/server.env").write_text("TOOLWEAR_API_KEYS=\n")
    assert host.run("toolwear", "ExecStartPre").returncode == 1


@pytest.mark.slow
def test_from_an_empty_server_to_a_restored_copy_that_retrains_to_the_same_model(host):
    url, (words, options) = f"http://127.0.0.1:{host.port}", host.command("toolwear")
    key = options["env"]["TOOLWEAR_ADMIN_KEYS"]
    signed = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, trust_env=False)
    with listening(words, f"{url}/readyz", host.root / "server.log", **options), Client(url, key=key) as client, signed:
        assert signed.put("/v1/processes/turning", json={"life_passes": 20}).status_code == 201
        for edge, life in enumerate((9, 12, 10, 14, 11, 13, 3)):
            for number in range(1, life + 1):
                client.send_pass("turning", f"T{edge}", number, cut_s=30)
            if life > 3:
                client.change_tool("turning", f"T{edge}", reason="worn")

        (host.root / "etc/toolwear/machines.yaml").write_text("lathe: {folder: exports, processes: {1: turning}}")
        words, options = host.command("toolwear-collector")
        with listening(words, f"{url}/readyz", host.root / "collector.log", **options):
            rig.until(lambda: signed.get("/v1/machines").json()["items"], "the collector's report")

        for unit in ("toolwear-backup", "toolwear-retrain"):
            done = host.run(unit)
            assert done.returncode == 0, done.stderr

    plant, copy = rig.Plant(host.root / "var/lib/toolwear", {}), rig.Plant(host.root / "copy", {})
    (copy.folder / "params.yaml").unlink()
    for arguments in (["restore", host.root / "var/backups/toolwear/toolwear.zip"], ["retrain"]):
        done = copy.run(*arguments)
        assert done.returncode == 0, done.stderr
    with plant.store() as first, copy.store() as second:
        runs = jobs.latest(first.database)
        assert {job: (run.status, run.every_s) for job, run in runs.items()} == dict.fromkeys(
            ("retraining", "backup"), ("ok", 86_400)
        )
        trained = registry.serving(first, "turning")
        assert trained.has_bundle and registry.serving(second, "turning") == trained
