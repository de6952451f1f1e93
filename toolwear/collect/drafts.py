"""Drafts of a process, or of a whole dataset, for each tool number."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from natsort import natsorted

from toolwear.collect.loads import indicator_names
from toolwear.collect.posting.messages import program_setting
from toolwear.collect.probe import Count
from toolwear.collect.values import Asset, FoundPass, ToolChange, time_text
from toolwear.errors import InputError
from toolwear.passes import Pass
from toolwear.process import Process, write_process

_FIXED_LIFE_HINT = "# life_passes: 120    # Where this tool is changed today, or life_s. Advice begins with it.\n"


def write_processes(out: Path, found: Count, machine: str) -> dict[str, str]:
    """Returns each tool number's process. Tools that have not cut are drafted only if none has."""
    listed = {tool for tool in (found.in_spindle, *(asset.tool for asset in found.assets)) if tool and tool != "0"}
    names = {tool: f"{machine}-{_folder_name(tool)}" for tool in natsorted({p.tool for p in found.passes} or listed)}
    _write_drafts({tool: out / name for tool, name in names.items()}, found)
    return names


def _folder_name(tool: str) -> str:
    return "T" + re.sub(r"[^\w-]", "_", tool)


def _write_drafts(folders: Mapping[str, Path], found: Count) -> dict[str, Process]:
    """By tool number. Nothing is written if any folder is in use."""
    for folder in folders.values():
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists already, and is not overwritten. Name another folder.")
    processes = {tool: _draft(tool, found) for tool in folders}
    for tool, folder in folders.items():
        folder.mkdir(parents=True, exist_ok=True)
        write_process(path := folder / "process.yaml", processes[tool])
        if not processes[tool].has_fixed_life:
            path.write_text(_FIXED_LIFE_HINT + path.read_text(encoding="utf-8"), encoding="utf-8")
    return processes


def _draft(tool: str, found: Count) -> Process:
    """A load that never stirred in the tool's passes is left out, and the control's life is taken."""
    cuts = [each for each in found.passes if each.tool == tool]
    loads = list(dict.fromkeys(load for path in found.items.paths for load in path.loads))
    loads = [load for load in loads if not cuts or any(cut.indicators.get(f"{load}_rms") for cut in cuts)]
    limited = next((asset for asset in found.assets if asset.tool == tool and asset.life_limit), Asset(""))
    return Process(
        indicators=tuple(indicator_names(loads)),
        settings=("program",) if "program" in found.items.roles or not loads else (),
        # The control counts parts, and a tool may visit a part several times. The count is then too cautious, not bold.
        life_passes=limited.life_limit_passes,
        life_s=limited.life_limit_s,
    )


def write_datasets(out: Path, found: Count, *, source: str, dated: bool) -> list[Path]:
    """Each edge is named `SOURCE/T3`, and after a tool change `SOURCE/T3#2`."""
    from toolwear.datasets.dataset import Row, write_passes

    rows = defaultdict(list)
    changes: Counter[str] = Counter()
    latest: dict[str, Pass] = {}
    for finding in found.findings:
        if isinstance(finding, ToolChange):
            changes[finding.name] += 1
        elif isinstance(finding, FoundPass):
            edge = f"{source}/{finding.name}" + (f"#{changes[finding.name] + 1}" if changes[finding.name] else "")
            before = latest.get(edge, Pass(edge, 0))
            latest[edge] = Pass(
                edge,
                before.number + 1,
                settings={"program": program_setting(finding.program)},
                indicators={name: value for name, value in finding.indicators.items() if value is not None},
                operation=finding.program,
                tool_age_s=round((before.tool_age_s or 0) + finding.cut_s, 3),
                ended_at=time_text(finding.time_us) if dated else None,
            )
            rows[finding.tool].append(Row(latest[edge], None, None, recorded=True))
    folders = {tool: out / _folder_name(tool) for tool in rows}
    for tool, process in _write_drafts(folders, found).items():
        write_passes(folders[tool], process, rows[tool])
    return list(folders.values())
