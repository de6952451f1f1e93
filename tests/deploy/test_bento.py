import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from tests.monitoring.plant import DEPLOY, listening
from tests.service import rig
from toolwear import Client, load
from toolwear.datasets.dataset import read_dataset
from toolwear.store import rules


@pytest.mark.slow
def test_the_built_bento_serves_its_own_models_with_no_training_framework(tmp_path, milling_bundle, simulated_milling):
    uv = pytest.importorskip("uv").find_uv_bin()
    plant = rig.Plant(tmp_path / "workspace", {"demo-milling": milling_bundle})
    settings = {"BENTOML_DO_NOT_TRACK": "True", "BENTOML_HOME": str(tmp_path / "bentoml")}
    (state := tmp_path / "empty").mkdir()
    environment = plant.environment | settings | {"TOOLWEAR_WORKSPACE": str(state)}
    with plant.store() as store:
        rules.change(store, "demo-milling", {"life_passes": 77})

    def run(*command, folder=tmp_path):
        return subprocess.check_output(command, cwd=folder, env=environment, text=True)

    tag = run(sys.executable, DEPLOY / "bento.py", plant.folder).split()[-1]
    run(sys.executable, "-m", "bentoml", "export", tag, "carried.bento")
    shutil.rmtree(settings["BENTOML_HOME"])
    run(sys.executable, "-m", "bentoml", "import", "carried.bento")
    assert "toolwear-demo-milling:" in run(sys.executable, "-m", "bentoml", "models", "list", "-o", "json")
    requirements = Path(settings["BENTOML_HOME"], "bentos", *tag.split(":"), "env/python/requirements.txt")
    assert "ARG BENTOML_HOST=0.0.0.0" in (requirements.parents[1] / "docker/Dockerfile").read_text()
    run(uv, "venv", "--quiet", "--python", sys.executable, "serving")
    run(uv, "pip", "install", "--quiet", "--python", "serving", "-r", requirements)
    installed = run(uv, "pip", "freeze", "--python", "serving")
    assert not [name for name in ("tensorflow", "keras", "prefect", "dvc", "toolwear") if name in installed]

    port = rig.free_port()
    url, rows = f"http://127.0.0.1:{port}", [row for row in read_dataset(simulated_milling).rows if row.recorded][:20]
    command = [tmp_path / "serving/bin/bentoml", "serve", tag, "--port", str(port)]
    serving = listening(
        command, f"{url}/readyz", tmp_path / "bento.log", cwd=tmp_path, env=environment | {"PYTHONPATH": ""}
    )
    with serving as process, Client(url) as client:
        listened = {each.laddr.ip for each in psutil.Process(process.pid).net_connections() if each.laddr.port == port}
        assert listened == {"127.0.0.1"}
        answers = [client.send_pass("demo-milling", file=row.file, **vars(row.pass_)) for row in rows]
        assert client.drift("demo-milling")["status"] == "stable"
        assert client.processes()[0]["life_passes"] == 77
        pages = {path: httpx.get(url + path, trust_env=False) for path in ("/", "/v1/openapi.json", "/metrics")}
    assert {reply.status_code for reply in pages.values()} == {200}
    assert 'toolwear_service_seconds_count{service="featurizer"}' in pages["/metrics"].text
    expected = load(plant.folder, "demo-milling").assess(simulated_milling)[:20]
    assert [each["wear_um"] for each in answers] == [each["wear_um"] for each in expected]
