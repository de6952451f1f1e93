"""The manual against the product. The examples of docs/integration.md run in tests/service."""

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

from tests.service import rig
from toolwear.assessment.reasons import REASONS
from toolwear.cli.main import COMMANDS, parse
from toolwear.datasets.simulator import simulate_tool
from toolwear.features.quality import FAULTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)


def test_every_command_in_a_shell_block_is_one_that_toolwear_takes():
    blocks = "\n".join(block for page in PAGES for block in shell_blocks(page))
    commands = re.findall(r"^toolwear ([^#&\n]+)", blocks, re.MULTILINE)
    assert len(commands) > 10
    assert all(parse(shlex.split(command)).run for command in commands)


def test_every_command_reason_and_fault_is_documented():
    manual = "\n".join(page.read_text() for page in PAGES)
    assert [name for name in COMMANDS if f"toolwear {name}" not in manual] == ["stage"]
    assert [code for code in (*REASONS, *FAULTS) if f"| `{code}` |" not in manual] == []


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
def test_the_road_from_a_count_to_advice_runs_as_written(tmp_path):
    _, set_up, post = shell_blocks(ROOT / "README.md")
    run_in_shell(without_serving(set_up), tmp_path)
    with rig.Plant(tmp_path / "plant", {}).serve() as server:
        given = json.loads(run_in_shell(post.replace(":3000", f":{server.port}"), tmp_path))
    assert (given["action"], given["basis"], given["change_in_passes"]) == ("continue", "fixed_life", 119)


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
