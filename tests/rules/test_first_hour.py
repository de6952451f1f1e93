"""docs/first-hour.md as it is written, with a simulated lathe."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.collect import shop
from tests.service import rig
from tests.test_manual import ROOT, run_in_shell, shell_blocks, without_serving
from toolwear.collect.simulated import SimulatedAgent

PAGE = ROOT / "docs/first-hour.md"


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_two_commands_and_a_table_give_advice(tmp_path):
    serve, collect, upload, read = shell_blocks(PAGE)
    values = shop.shift(3)
    passes = shop.cuts_of(shop.found_in(values))
    plant = rig.Plant(tmp_path / "plant", {})
    shutil.rmtree(plant.folder)
    run_in_shell(without_serving(serve), tmp_path)

    with plant.serve() as server, SimulatedAgent(["lathe"]) as agent:
        agent.report("lathe", values)
        words = shlex.split(re.sub(r"http://\S+", f"{agent.url}/lathe", collect))
        options = ["--url", server.url, "--metrics-port", "0"]
        with subprocess.Popen([sys.executable, "-m", *words, *options], cwd=tmp_path) as collector:
            try:
                rig.until(lambda: len(server.http.get("/v1/passes").json()["items"]) == len(passes), "the passes")
            finally:
                collector.kill()
        assert {each["process"] for each in server.http.get("/v1/tools").json()["items"]} == {"unassigned"}

        (tmp_path / "tools.csv").write_text(re.findall(r"```csv\n(.*?)```", PAGE.read_text(), re.DOTALL)[0])
        run_in_shell(upload.replace(":3000", f":{server.port}"), tmp_path)
        tools = json.loads(run_in_shell(read.replace(":3000", f":{server.port}"), tmp_path))["items"]

    used = {each["tool"]: (each["process"], each["life_used"]) for each in tools}
    first, third = ([each for each in passes if each.tool == number] for number in "13")
    assert first and used["lathe-3/T1"] == ("CNMG roughing", pytest.approx(len(first) / 120, abs=1e-4))
    assert third and used["lathe-3/T3"] == ("lathe-3/T3", pytest.approx(sum(n.cut_s for n in third) / 1800, abs=1e-4))
