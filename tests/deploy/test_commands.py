"""The manifests' own commands and environments, as plain processes. Only addresses and mount points are changed."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import httpx
import pytest

from tests.deploy.manifests import SECRETS, compose, containers, kubernetes, pods
from tests.monitoring.plant import cuts, listening, send
from tests.service import rig
from toolwear import Client

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not rig.POSTGRES, reason="PostgreSQL is not installed")]

MACHINES = "lathe: {folder: exports, processes: {1: facing}}"


@dataclass(frozen=True)
class Container:
    command: list
    environment: dict
    folder: str | None


def from_compose(stack, folder, database_url):
    ours = {name: each for name, each in compose()["services"].items() if each["image"].startswith("toolwear")}
    found = {name: Container(it["command"], it["environment"], it.get("working_dir")) for name, it in ours.items()}
    return found, {"postgresql://toolwear@postgres:5432/toolwear": database_url}


def from_kubernetes(stack, folder, database_url):
    if not rig.WEED:
        pytest.skip("SeaweedFS is not installed")
    secrets = {
        "database": {"TOOLWEAR_DATABASE_URL": database_url},
        "archive": stack.enter_context(rig.S3(folder)).settings,
        "keys": {name: SECRETS[name] for name in ("TOOLWEAR_API_KEYS", "TOOLWEAR_SERVICE_KEY")}
        | {"TOOLWEAR_READ_KEYS": SECRETS["TOOLWEAR_MONITOR_KEY"]},
    }

    def container(spec):
        environment = {k: v for each in spec.get("envFrom", []) for k, v in secrets[each["secretRef"]["name"]].items()}
        for each in spec.get("env", []):
            reference = each.get("valueFrom", {}).get("secretKeyRef")
            environment[each["name"]] = secrets[reference["name"]][reference["key"]] if reference else each["value"]
        return Container(spec["command"], environment, spec.get("workingDir"))

    specs = [(name, spec) for name, pod in pods(kubernetes()).items() for spec in containers(pod)]
    return {name if spec["name"] == "toolwear" else spec["name"]: container(spec) for name, spec in specs}, {}


@pytest.mark.parametrize("read", [from_compose, from_kubernetes])
def test_a_model_from_the_worker_answers_through_the_services(read, tmp_path, facing_bundle):
    with ExitStack() as stack:
        found, changes = read(stack, tmp_path, stack.enter_context(rig.Postgres()).new_database())
        ports = {name: rig.free_port() for name, each in found.items() if "--port" in each.command}
        changes |= {f"//{name}:3000": f"//127.0.0.1:{port}" for name, port in ports.items()}
        changes |= {f"//{host}:4200/": f"//127.0.0.1:{ports['prefect']}/" for host in ("prefect", "127.0.0.1")}
        changes["0.0.0.0"] = "127.0.0.1"
        for mount in ("archive", "workspace", "prefect", "tmp", "config", "state"):
            (tmp_path / mount).mkdir()
        base = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path / "tmp")}

        def local(text):
            for old, new in changes.items():
                text = text.replace(old, new)
            assert "://" not in text or re.search(r"[/@]127\.0\.0\.1:|^s3://", text), (
                f"No service has the address {text}"
            )
            return re.sub(r"^/(?=archive|workspace|prefect|tmp|config|state)", f"{tmp_path}/", text)

        def how(name):
            command = [local(word) for word in found[name].command]
            if name in ports:
                command[command.index("--port") + 1] = str(ports[name])
            environment = base | {key: local(value) for key, value in found[name].environment.items()}
            return command, {"env": environment, "cwd": local(found[name].folder or "/tmp")}

        def start(name, ready_url):
            command, options = how(name)
            return stack.enter_context(listening(command, ready_url, tmp_path / f"{name}.log", **options))

        command, options = how("migrate")
        subprocess.run(command, check=True, **options)
        urls = {name: f"http://127.0.0.1:{port}" for name, port in ports.items()}
        for name in ("featurizer", "forecast", "classify", "gateway"):
            start(name, f"{urls[name]}/readyz")
        start("prefect", f"{urls['prefect']}/api/health")
        worker, environment = start("retrain", f"{urls['gateway']}/readyz"), how("retrain")[1]["env"]

        def deployments():
            assert worker.poll() is None, (tmp_path / "retrain.log").read_text()
            auth = tuple(text.split(":")) if (text := environment.get("PREFECT_API_AUTH_STRING")) else None
            reply = httpx.post(f"{urls['prefect']}/api/deployments/filter", auth=auth, trust_env=False)
            return reply.is_success and {each["name"] for each in reply.json()}  # 503 while its database is busy.

        rig.until(lambda: deployments() == {"scheduled", "on-drift"}, "the retraining deployments", seconds=180)
        version = rig.Plant(tmp_path / "workspace", {}, **environment).register("facing", facing_bundle)
        with Client(urls["gateway"], key=SECRETS["TOOLWEAR_API_KEYS"], patience_s=5) as client:
            answer = send(client, cuts(100, passes=3))
        assert (answer["model"], answer["action"]) == (version, "continue")
        assert answer["model"] in (tmp_path / "classify.log").read_text()
        with mock.patch.dict(os.environ, environment, clear=True), Client(urls["gateway"]) as client:
            assert client.drift("facing")["passes"] == 3
        assert httpx.get(f"{urls['gateway']}/v1/tools", trust_env=False).status_code == 401

        (tmp_path / "config/exports").mkdir()
        (tmp_path / "config/machines.yaml").write_text(MACHINES)
        found["collector"].command[-1] = port = str(rig.free_port())
        start("collector", metrics_url := f"http://127.0.0.1:{port}/metrics")
        assert 'toolwear_machine_silent{machine="lathe"}' in httpx.get(metrics_url, trust_env=False).text
