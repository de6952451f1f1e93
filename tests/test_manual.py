"""The manual against the product. The examples of docs/integration.md run in tests/service."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest

from toolwear.assessment.reasons import REASONS
from toolwear.cli.main import COMMANDS, parse
from toolwear.datasets.simulator import simulate_tool
from toolwear.features.quality import FAULTS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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
    script, serve = shell_blocks(ROOT / "docs/data.md")[0].rstrip().rsplit("\n", 1)
    assert serve == "toolwear serve"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)
    metrics = json.loads((tmp_path / "plant/reports/pocket/metrics.json").read_text())
    assert metrics["tools"] == 3 and 0 < metrics["served"]["mae_um"] < 150
    assert metrics["candidates"]["forest_scattering"]["mae_um"] > 0
