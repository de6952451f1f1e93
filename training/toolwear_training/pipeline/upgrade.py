"""Bringing a workspace's copies of dvc.yaml and params.yaml up to the installed toolwear, with the user's edits kept.

It is a three-way merge, key by key. `.dvc/defaults/` holds the defaults that the copies came from. A workspace with no
such folder has the first layout, whose defaults lie beside this module.
"""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from toolwear_training.pipeline.files import write_whole
from toolwear_training.pipeline.params import BY_PROCESS, editing_yaml, read_params
from toolwear_training.pipeline.template import DEFAULTS, TEMPLATE, note_defaults

_FIRST_LAYOUT = Path(__file__).with_name("first_layout")

logger = logging.getLogger(__name__)


def upgrade_workspace(workspace: Path) -> None:
    """Does nothing to one that is up to date. An upgrade that was interrupted is finished by the next."""
    read_params(workspace)
    if workspace.resolve() == TEMPLATE.resolve():
        return
    for name, noted in DEFAULTS.items():
        own, new = workspace / name, TEMPLATE / name
        base = workspace / noted if (workspace / noted).exists() else _FIRST_LAYOUT / Path(noted).name
        if base.read_bytes() == new.read_bytes():
            if name == "dvc.yaml":  # Only now, since the run that upgrades dvc.yaml goes on with its old commands.
                write_whole(workspace / ".dvc/stage.sh", (TEMPLATE / ".dvc/stage.sh").read_bytes())
            continue
        if own.read_bytes().startswith(base.read_bytes()):  # At most added to, so that all comments can stay.
            write_whole(own, new.read_bytes() + own.read_bytes().removeprefix(base.read_bytes()))
        else:
            merge = _merge_stages if name == "dvc.yaml" else _merge_params
            with editing_yaml(own) as content:
                merge(content, YAML(typ="safe").load(base), YAML().load(new))
        logger.info("%s now has this toolwear's defaults, with your own edits kept. Commit it.", name)
    note_defaults(workspace)


def _merge_params(own: Any, base: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    # A member that the defaults have dropped stays where the user's own params name it. So does every top-level key,
    # which a DVC that has already read the old dvc.yaml will ask for.
    named = {word for edit in _edits(own, base) for word in re.findall(r"[\w-]+", str(edit))}
    old_defaults, new_defaults = ({key: each[key] for key in each if key not in BY_PROCESS} for each in (base, new))
    _merge(own, old_defaults, new_defaults, kept=named | set(own), lists_are_sets=False)


def _merge_stages(own: Any, base: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    _merge(own, base, new, kept=set(), lists_are_sets=True)
    # DVC runs stages in the order in which they are written.
    for name in reversed([name for name in new["stages"] if name in own["stages"]]):
        own["stages"].move_to_end(name, last=False)


def _merge(own: Any, base: Mapping[str, Any], new: Mapping[str, Any], *, kept: set[str], lists_are_sets: bool) -> None:
    """In place. Where the user and the defaults have both changed a value, the user's stands."""
    for key in dict.fromkeys([*base, *new]):
        if key not in base:
            own.setdefault(key, new[key])
        elif key not in own or base[key] == new.get(key, ...):
            continue
        elif key not in new:
            if own[key] == base[key] and key not in kept:
                del own[key]
        elif all(isinstance(each[key], Mapping) for each in (own, base, new)):
            own[key] = own[key].copy()  # Other keys may share it, through a YAML anchor.
            own[key].yaml_set_anchor(None)
            _merge(own[key], base[key], new[key], kept=kept, lists_are_sets=lists_are_sets)
        elif own[key] == base[key]:
            own[key] = new[key]
        elif lists_are_sets and all(isinstance(each[key], list) for each in (own, base, new)):
            own[key][:] = [*new[key], *(each for each in own[key] if each not in [*base[key], *new[key]])]


def _edits(own: Any, base: Any) -> Iterator[Any]:
    """The keys and values that differ from the defaults."""
    if isinstance(own, Mapping) and isinstance(base, Mapping):
        for key in own:
            if own[key] != base.get(key, ...):
                yield key
                yield from _edits(own[key], base.get(key))
    else:
        yield own
