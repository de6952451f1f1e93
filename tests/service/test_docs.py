"""docs/integration.md, run from top to bottom, and the reference of HTTP against the product."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.service import rig
from toolwear_services import gateway
from toolwear_services.http import openapi, replies
from toolwear_services.http.problems import KINDS

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "integration.md").read_text()
REFERENCE = "\n".join((DOCS / f"reference/{name}.md").read_text() for name in ("http", "rules", "services", "process"))


def fits(shown, real):
    """The page shows part of each reply. Fractions and estimates are the model's, and need only be numbers."""
    if isinstance(shown, dict):
        loose = {"estimate", "low", "high", "minor", "medium", "severe"}
        return all(isinstance(real[key], int | float) if key in loose else fits(shown[key], real[key]) for key in shown)
    if isinstance(shown, list):
        remaining = iter(real)
        return bool(shown) == bool(real) and all(any(fits(item, each) for each in remaining) for item in shown)
    return shown == real


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_every_example_gives_the_reply_that_is_shown(tmp_path, milling_bundle):
    examples = re.findall(r"```(sh|python)\n(.*?)```\n```json\n(.*?)```", PAGE, re.DOTALL)
    assert 4 * len(examples) == PAGE.count("```")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    bundles = {"demo-milling": milling_bundle, "rough-turn": rig.counted_bundle("rough-turn", life_passes=120)}
    with rig.Plant(tmp_path, bundles).serve() as server:
        environment = server.environment | {"PATH": path}
        for language, code, shown in examples:
            command = [language, "-c", code.replace("localhost:3000", f"localhost:{server.port}")]
            done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)
            assert fits(json.loads(shown), json.loads(done.stdout)), f"{code}\n{done.stdout}"


def test_every_call_and_field_is_documented():
    calls = [path.partition("{")[0] for path in openapi.document(gateway.app)["paths"]]
    fields = {
        field.alias or name
        for body in (*openapi.BODIES, replies.Assessment)
        for name, field in body.model_fields.items()
    }
    assert len(calls) >= 9 and [path for path in calls if path not in REFERENCE] == []
    assert [name for name in fields if f"`{name}`" not in REFERENCE] == []


def test_every_problem_type_is_documented():
    listed = re.findall(r"^\| `([a-z-]+)` \| (\d{3}) \|", REFERENCE, re.MULTILINE)
    assert listed == [(name, str(kind.status)) for name, kind in KINDS.items()]
