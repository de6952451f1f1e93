"""Passes as dataset folders, one for each tool number."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from toolwear.collect.controls.items import Items
from toolwear.collect.loads import indicator_names
from toolwear.collect.values import Asset, Finding, FoundPass, ToolChange, time_text
from toolwear.errors import InputError
from toolwear.passes import Pass, read_setting
from toolwear.process import Process, write_process

_FIXED_LIFE_HINT = "# life_passes: 120    # Where this tool is changed today, or life_s. Advice begins with it.\n"


def program_setting(program: str | None) -> str:
    """A program as a setting, which may be neither empty nor a quantity such as `12mm`."""
    try:
        read_setting("program", program or "")
    except InputError:
        return f"program {program}" if program else "unknown"
    return str(program)


def folder_name(tool: str) -> str:
    return "T" + re.sub(r"[^\w-]", "_", tool)


def draft_process(items: Items, cuts: Sequence[FoundPass], assets: Iterable[Asset] = ()) -> Process:
    """For one tool number. A load that never stirred in its passes is left out, and the control's life is taken."""
    loads = [load for load in items.loads if not cuts or any(cut.indicators[f"{load}_rms"] for cut in cuts)]
    limited = next((asset for asset in assets if asset.life_limit_passes or asset.life_limit_s), Asset(""))
    return Process(
        indicators=tuple(indicator_names(loads)),
        settings=("program",) if "program" in items.roles or not loads else (),
        # The control counts parts, and a tool may visit a part several times. The count is then too cautious, not bold.
        life_passes=limited.life_limit_passes,
        life_s=limited.life_limit_s,
    )


def require_free(folders: Iterable[Path]) -> None:
    for folder in folders:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise InputError(f"{folder} exists already, and is not overwritten. Name another folder.")


def write_draft(folder: Path, process: Process) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_process(path := folder / "process.yaml", process)
    if not process.has_fixed_life:
        path.write_text(_FIXED_LIFE_HINT + path.read_text(encoding="utf-8"), encoding="utf-8")


def write_datasets(
    out: Path, findings: Sequence[Finding], items: Items, assets: Mapping[str, Asset], *, source: str, dated: bool
) -> list[Path]:
    """Each edge is named `SOURCE/T3`, and after a tool change `SOURCE/T3#2`."""
    from toolwear.datasets.dataset import Row, write_passes

    cuts, rows = defaultdict(list), defaultdict(list)
    changes: Counter[str] = Counter()
    latest: dict[str, Pass] = {}
    for finding in findings:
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
                tool_age_s=round((before.tool_age_s or 0) + finding.cut_s, 3),
                ended_at=time_text(finding.time_us) if dated else None,
            )
            cuts[finding.tool].append(finding)
            rows[finding.tool].append(Row(latest[edge], None, None, recorded=True))
    folders = {tool: out / folder_name(tool) for tool in cuts}
    require_free(folders.values())
    for tool, folder in folders.items():
        process = draft_process(items, cuts[tool], (asset for asset in assets.values() if asset.tool == tool))
        write_draft(folder, process)
        write_passes(folder, process, rows[tool])
    return list(folders.values())
