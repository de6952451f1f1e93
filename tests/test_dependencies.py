"""pyproject.toml against what the source imports, and against the versions that are tested."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
DECLARED = [Requirement(line) for line in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["opcua"]]


def imported_packages(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_everything_that_is_imported_is_declared():
    sources = [path for folder in ("toolwear", "training", "services") for path in (ROOT / folder).rglob("*.py")]
    imported = {name for path in sources for name in imported_packages(path)} - sys.stdlib_module_names
    declared = {canonicalize_name(each.name) for each in DECLARED}
    provided = {
        package
        for package, makers in packages_distributions().items()
        if declared & set(map(canonicalize_name, makers))
    }
    assert imported - provided == {"toolwear", "toolwear_training", "toolwear_services"}


def test_the_lowest_version_that_is_allowed_is_the_pinned_one():
    pins = [Requirement(line) for line in (ROOT / "constraints.txt").read_text().splitlines()]
    for each in DECLARED:
        name = canonicalize_name(each.name)
        pinned = min(Version(clause.version) for pin in pins if pin.name == name for clause in pin.specifier)
        assert [Version(clause.version) for clause in each.specifier if clause.operator == ">="] == [pinned], name
