"""The Compose file and the Kubernetes manifests, as their own programs render them."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from tests.monitoring.plant import DEPLOY, program

PASSWORDS = ("POSTGRES_PASSWORD", "PREFECT_PASSWORD", "GRAFANA_PASSWORD")
KEYS = ("TOOLWEAR_API_KEYS", "TOOLWEAR_MONITOR_KEY", "TOOLWEAR_SERVICE_KEY")
SECRETS = {name: f"secret-{index}" for index, name in enumerate(PASSWORDS + KEYS)}


def render_compose(secrets):
    command = [program("docker-compose"), "--env-file", os.devnull, "--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, cwd=DEPLOY, env=secrets, capture_output=True, text=True, check=False)


def compose(**changed):
    rendered = render_compose(SECRETS | changed)
    assert rendered.returncode == 0, rendered.stderr
    return json.loads(rendered.stdout)


def kubernetes(*, collector=True):
    with tempfile.TemporaryDirectory() as copy:
        for folder in ("kubernetes", "collector"):
            shutil.copytree(DEPLOY / folder, Path(copy, folder))
        if collector:
            path = Path(copy, "kubernetes/kustomization.yaml")
            path.write_text(path.read_text().replace("components: []", "components: [../collector]"))
        return list(
            yaml.safe_load_all(subprocess.check_output([program("kustomize"), "build", Path(copy, "kubernetes")]))
        )


def pods(resources):
    """The template of each workload, by name."""
    workloads = [each for each in resources if each["kind"] in ("Deployment", "Job")]
    return {each["metadata"]["name"]: each["spec"]["template"] for each in workloads}


def containers(pod):
    return pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
