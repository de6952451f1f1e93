"""The manual against the product.

Other pages of the guide run beside their subjects: first-hour.md in tests/rules, integration.md in tests/service,
the keys of operations.md in tests/deploy, and the experiment of training.md in tests/pipeline.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from tests import reference
from tests.collect import shop
from tests.service import rig
from toolwear.assessment.reasons import REASONS
from toolwear.cli.main import parse
from toolwear.collect.simulated import SimulatedAgent
from toolwear.datasets.simulator import simulate_tool
from toolwear.features.quality import FAULTS
from toolwear_services.settings import PREFIX, Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)


def test_every_command_in_a_shell_block_is_one_that_toolwear_takes():
    blocks = "\n".join(block for page in PAGES for block in shell_blocks(page))
    commands = re.findall(r"^toolwear ([^#&>\n]+)", blocks, re.MULTILINE)
    assert len(commands) > 10
    assert all(parse(shlex.split(command)).run for command in commands)


@pytest.mark.parametrize("name", reference.PAGES)
def test_a_generated_page_is_up_to_date(name):
    written = (reference.FOLDER / name).read_text(encoding="utf-8")
    assert written == reference.PAGES[name](), "Run: python -m tests.reference"


def test_every_reason_fault_and_setting_is_documented():
    reasons, server = ((reference.FOLDER / name).read_text() for name in ("reasons.md", "server.md"))
    assert [code for code in (*REASONS, *FAULTS) if f"| `{code}` |" not in reasons] == []
    assert [name for name in Settings.model_fields if f"`{PREFIX}{name.upper()}`" not in server] == []


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"]({page.relative_to(ROOT)})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def run_in_shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    return subprocess.run(["sh", "-ec", script], cwd=folder, env=environment, check=True, stdout=subprocess.PIPE).stdout


def without_serving(block):
    script, serve = block.rstrip().rsplit("\n", 1)
    assert serve == "toolwear serve"
    return script


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_readme_gives_advice_from_an_empty_folder(tmp_path):
    _, serve, collect, post, _ = shell_blocks(ROOT / "README.md")
    assert serve == "toolwear serve\n" and collect in shell_blocks(ROOT / "docs/first-hour.md")
    plant = rig.Plant(tmp_path / "plant", {})
    shutil.rmtree(plant.folder)
    plant.folder.mkdir()
    with plant.serve() as server:
        given = json.loads(run_in_shell(post.replace(":3000", f":{server.port}"), tmp_path))
    assert (given["action"], given["basis"], given["change_in_passes"]) == ("continue", "fixed_life", 119)


def test_the_readme_trains_with_the_commands_of_the_guide():
    guide = [line.split("#")[0].strip() for line in shell_blocks(ROOT / "docs/training.md")[0].splitlines()]
    readme = shell_blocks(ROOT / "README.md")[-1].splitlines()
    assert readme == [line for line in guide if not line.startswith(("toolwear inspect", "toolwear check"))]


@pytest.mark.slow
def test_what_the_probe_prints_is_a_file_that_the_collector_follows(tmp_path):
    probe, collect = shell_blocks(ROOT / "docs/machines.md")[1].splitlines()
    values = shop.shift(3)
    passes = shop.cuts_of(shop.found_in(values))
    with rig.Plant(tmp_path / "plant", {}).serve() as server, SimulatedAgent(["lathe"]) as agent:
        agent.report("lathe", values)
        run_in_shell(re.sub(r"http://\S+", f"{agent.url}/lathe", probe), tmp_path)
        words = shlex.split(re.sub(r"http://\S+", server.url, collect))
        with subprocess.Popen([sys.executable, "-m", *words, "--metrics-port", "0"], cwd=tmp_path) as collector:
            try:
                rig.until(lambda: len(server.http.get("/v1/passes").json()["items"]) == len(passes), "the passes")
            finally:
                collector.kill()
        assert [each["machine"] for each in server.http.get("/v1/machines").json()["items"]] == ["lathe-3"]


@pytest.mark.slow
def test_a_backup_is_restored_as_written(tmp_path):
    blocks = shell_blocks(ROOT / "docs/operations.md")
    backup, restore = (each.replace("/var/backups/toolwear", str(tmp_path)) for each in blocks if ".zip" in each)
    run_in_shell("toolwear init plant && mkdir restored", tmp_path)
    run_in_shell(f"echo mine > notes.txt && {backup}", tmp_path / "plant")
    run_in_shell(restore, tmp_path / "restored")
    assert (tmp_path / "restored/notes.txt").read_text() == "mine\n"


@pytest.mark.slow
def test_the_road_from_exports_to_a_model_runs_as_written(tmp_path):
    readings = openpyxl.Workbook()
    readings.active.append(["Tool", "Pass", "VB [mm]"])
    for tool in range(3):
        (folder := tmp_path / "exports" / f"T0{tool + 1}").mkdir(parents=True)
        for each in simulate_tool("demo-milling", tool, passes=6, samples=3000):
            rows = [f"{at / 2500:.4f};{x:.3f};{y:.3f}".replace(".", ",") for at, (x, y) in enumerate(each.signals.T)]
            (folder / f"cut {each.pass_.number}.txt").write_text("\n".join(["Time;Mx;My", "s;Nm;Nm", *rows]))
            readings.active.append([folder.name, each.pass_.number, each.wear_um / 1000])
    readings.save(tmp_path / "readings.xlsx")
    run_in_shell(without_serving(shell_blocks(ROOT / "docs/training.md")[0]), tmp_path)
    metrics = json.loads((tmp_path / "plant/reports/pocket/metrics.json").read_text())
    assert metrics["tools"] == 3 and 0 < metrics["served"]["mae_um"] < 150
    assert metrics["candidates"]["forest_scattering"]["mae_um"] > 0
