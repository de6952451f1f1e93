import math
import re
import subprocess
import tomllib

import pytest
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy.grafana import dashboards
from tests.deploy.manifests import SECRETS, compose, containers, kubernetes, pods, render_compose
from tests.monitoring.plant import DEPLOY, program
from toolwear import __version__
from toolwear.store.database import POSTGRESQL_CONNECTIONS

ROOT = DEPLOY.parent
CASES = sorted(DEPLOY.glob("prometheus/*.test.yml"))


def text(path):
    return path.read_text(encoding="utf-8")


def alerts():
    return [
        rule for group in yaml.safe_load(text(DEPLOY / "prometheus/alerts.yml"))["groups"] for rule in group["rules"]
    ]


def test_the_alert_rules_pass_their_cases():
    command = [program("promtool"), "test", "rules", *CASES]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_every_alert_has_a_case_and_a_runbook():
    cases, runbooks = "".join(map(text, CASES)), text(ROOT / "docs/runbooks.md")
    for rule in alerts():
        assert f"- alertname: {rule['alert']}\n" in cases
        assert f"\n## {rule['alert']}\n" in runbooks
        assert rule["annotations"]["runbook"] == f"docs/runbooks.md#{rule['alert'].lower()}"


def test_prometheus_accepts_its_configuration():
    command = [program("promtool"), "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml"]
    subprocess.run(command, check=True)


def test_the_dashboards_are_what_their_script_writes_and_read_the_provisioned_source():
    assert {path.name: text(path) for path in (DEPLOY / "grafana/dashboards").iterdir()} == dashboards.files()
    (source,) = yaml.safe_load(text(DEPLOY / "grafana/provisioning/datasources/prometheus.yml"))["datasources"]
    assert source["uid"] == dashboards.PROMETHEUS.uid


@pytest.mark.parametrize("secret", SECRETS)
def test_compose_has_no_default_for_a_secret(secret):
    rendered = render_compose({name: value for name, value in SECRETS.items() if name != secret})
    assert rendered.returncode != 0
    assert secret in rendered.stderr


def test_compose_publishes_on_loopback_alone_and_no_inner_service():
    services = compose()["services"]
    published = {name: port["host_ip"] for name, service in services.items() for port in service.get("ports", [])}
    assert published == dict.fromkeys(["gateway", "prefect", "prometheus", "alertmanager", "grafana"], "127.0.0.1")


def test_the_monitors_key_only_reads_and_a_new_one_restarts_prometheus():
    before, after = compose()["services"], compose(TOOLWEAR_MONITOR_KEY="new")["services"]
    gateway = after["gateway"]["environment"]
    assert ("new" in gateway["TOOLWEAR_READ_KEYS"], "new" in gateway["TOOLWEAR_API_KEYS"]) == (True, False)
    assert before["prometheus"] != after["prometheus"]


def test_prometheus_scrapes_the_collector_where_compose_runs_it():
    jobs = yaml.safe_load(text(DEPLOY / "prometheus/prometheus.yml"))["scrape_configs"]
    ((target,),) = [job["dns_sd_configs"] for job in jobs if job["job_name"] == "collector"]
    command = compose()["services"][target["names"][0]]["command"]
    assert command[:2] == ["toolwear", "collect"]
    assert command[command.index("--metrics-port") + 1] == str(target["port"])


def test_the_collector_runs_on_kubernetes_if_asked_for_with_its_machines_and_a_way_to_the_gateway():
    assert "collector" not in pods(kubernetes(collector=False))
    resources = kubernetes()
    named, pod = {(each["kind"], each["metadata"]["name"]): each for each in resources}, pods(resources)["collector"]
    (secret,) = [volume["secret"]["secretName"] for volume in pod["spec"]["volumes"] if "secret" in volume]
    assert "machines.yaml" in named["Secret", secret]["data"]
    (allowed,) = named["NetworkPolicy", "gateway"]["spec"]["ingress"]
    assert {"podSelector": {"matchLabels": pod["metadata"]["labels"]}} in allowed["from"]


def test_a_gateway_pod_stays_in_service_while_a_shared_part_is_down():
    (gateway,) = containers(pods(kubernetes())["gateway"])
    assert [gateway[probe]["httpGet"]["path"] for probe in ("startupProbe", "readinessProbe")] == ["/readyz", "/livez"]


def test_the_most_gateways_fit_in_the_default_connections_of_postgresql():
    (scaler,) = [each for each in kubernetes() if "maxReplicas" in str(each) and each["metadata"]["name"] == "gateway"]
    in_a_rollout, worker_and_migration, reserved = math.ceil(1.25 * scaler["spec"]["maxReplicas"]), 2, 3
    assert (in_a_rollout + worker_and_migration) * POSTGRESQL_CONNECTIONS <= 100 - reserved


def test_images_are_pinned_and_ours_carry_this_version():
    images = [service["image"] for service in compose()["services"].values()]
    images += [each["image"] for pod in pods(kubernetes()).values() for each in containers(pod)]
    images += re.findall(r"^FROM (\S+:\S+)", text(DEPLOY / "Dockerfile"), re.MULTILINE)
    for image in images:
        assert re.search(r":v?\d+\.\d+", image)
        assert "toolwear" not in image or image.endswith(f":{__version__}")


def test_the_manifests_fit_the_kubernetes_schema():
    validation = pytest.importorskip("kubernetes_validate.utils")
    for resource in kubernetes():
        validation.validate(resource, validation.latest_version(), strict=True)


def test_every_pod_is_confined_and_every_service_is_probed_and_scaled():
    resources = kubernetes()
    scaled = {each["spec"]["scaleTargetRef"]["name"] for each in resources if "scaleTargetRef" in each.get("spec", {})}
    services = {each["metadata"]["name"]: each["spec"]["selector"] for each in resources if each["kind"] == "Service"}
    assert scaled == set(services) == {"gateway", "featurizer", "forecast", "classify"}
    for name, pod in pods(resources).items():
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        for container in containers(pod):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert container["resources"].keys() == {"requests", "limits"}
            if name in services:
                assert {"livenessProbe", "readinessProbe"} <= container.keys()
                assert services[name].items() <= pod["metadata"]["labels"].items()


@pytest.mark.parametrize(("part", "next_group"), [("collector", "Serving"), ("serving", "Training")])
def test_the_lighter_requirements_are_current_and_hold_no_training_framework(part, next_group):
    pinned = {line for line in text(DEPLOY / f"{part}-requirements.txt").splitlines() if not line.startswith("#")}
    names = {Requirement(line).name for line in pinned}
    group = re.search(f"# Collecting(.*)# {next_group}", text(ROOT / "pyproject.toml"), re.DOTALL)[1]
    needed = {canonicalize_name(Requirement(line).name) for line in tomllib.loads(f"all = [{group}]")["all"]}
    constraints = {line.split()[0] for line in text(ROOT / "constraints.txt").splitlines()}
    assert needed <= names, "Run deploy/pin-requirements.sh"
    assert {line.split()[0] for line in pinned} <= constraints, "Run deploy/pin-requirements.sh"
    assert not [name for name in names if name.startswith(("tensorflow", "keras", "prefect", "dvc"))]
