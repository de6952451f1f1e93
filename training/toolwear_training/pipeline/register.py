"""A bundle goes into the registry, and serves if it passes the gate.

`models/P.json` notes the outcome. Git keeps it, so it reaches clones, whose registry is empty.
"""

import functools
import json
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from toolwear.errors import BundleError, InputError
from toolwear.models.bundle import Bundle, pack, untrained
from toolwear.models.model import Model, open_model, version_of
from toolwear.store import Store, registry
from toolwear_training.life import Life
from toolwear_training.pipeline.files import write_whole
from toolwear_training.pipeline.gate import REFUSED, GateVerdict, LivesOf, is_trained, verdict_of
from toolwear_training.pipeline.loading import lives_from, read_rows
from toolwear_training.pipeline.workspace import bundle_path, feature_cache, reports_folder, training_folders


@dataclass(frozen=True)
class Registration:
    version: str
    verdict: str
    serving: str | None
    experiment: bool = False
    """The registry has not been told of it."""

    @property
    def serves(self) -> bool:
        return self.serving == self.version

    @property
    def outcome(self) -> str:
        if self.serves:
            return f"{self.serving} serves. {self.verdict}".strip()
        if self.experiment:
            return f"{self.version} is an experiment, and doesn't serve. {self.verdict}"
        said = f"{self.serving} serves, and {self.version} is only registered. {self.verdict}".strip()
        return f"{said} To serve it all the same: toolwear models promote {self.version}"


@dataclass(frozen=True)
class _File:
    registered: Registration | None = None


def register_process(workspace: Path, store: Store, name: str) -> Registration:
    """Judges `models/P.zip` once, so that a rollback stands and an older commit changes nothing. Says what serves."""
    data, copy = bundle_path(workspace, name).read_bytes(), _serving_path(workspace, name)
    version, noted = version_of(name, data), read_registration(workspace, name)
    registry.archive_bundle(store.archive, name, data)
    if noted and _version_in(copy, name) == noted.serving is not None:
        registry.archive_bundle(store.archive, name, copy.read_bytes())
    if not (noted and noted.version == version and _is_registered(store, name, noted)):
        if registry.last_registered(store, name) != version:
            verdict = _verdict(workspace, store, open_model(data), noted)
            registry.register(store, name, data, serve=verdict.serve, verdict=verdict.why)
        noted = Registration(version, _entry(store, name, version).verdict, registry.serving(store, name).version)
    _note(workspace, store, name, noted)
    serving = registry.serving(store, name).version
    return (
        noted if noted.serving == serving else Registration(version, f"It was judged before: {noted.verdict}", serving)
    )


def try_process(workspace: Path, name: str) -> Registration:
    """For an experiment: what the gate would say, by the workspace's copy of the bundle that serves."""
    new, noted = open_model(bundle_path(workspace, name).read_bytes()), read_registration(workspace, name)
    if not (copy := _serving_path(workspace, name)).exists():
        write_whole(copy, pack(untrained(name, new.process)))
    if not (noted and noted.version == new.version):
        serving = open_model(copy.read_bytes(), new.process)
        verdict = verdict_of(new.bundle, serving, functools.partial(_lives, workspace, name))
        served = noted.serving if noted else None
        noted = Registration(new.version, f"The gate would say: {verdict.why}", served, experiment=True)
        _write(workspace, name, noted)
    return noted


def follow_registry(workspace: Path, store: Store, name: str) -> bool:
    """Notes a promotion or a rollback by hand. Returns False if the registry lacks the workspace's bundle."""
    noted = read_registration(workspace, name)
    if not (noted and _is_registered(store, name, noted)):
        return False
    _note(workspace, store, name, replace(noted, serving=registry.serving(store, name).version))
    mark_summary(workspace, name)
    return True


def read_registration(workspace: Path, name: str) -> Registration | None:
    path = bundle_path(workspace, name).with_suffix(".json")
    try:
        return msgspec.json.decode(path.read_bytes(), type=_File).registered if path.exists() else None
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged ({error}). Restore it with `git checkout`, or delete it.") from error


def mark_summary(workspace: Path, name: str) -> None:
    """So that `dvc metrics show` tells whether its figures are those of the model that serves."""
    path, noted = reports_folder(workspace, name) / "summary.json", read_registration(workspace, name)
    if noted and path.exists():
        summary = json.loads(path.read_bytes()) | {"serves": noted.serves, "serving": noted.serving}
        write_whole(path, f"{json.dumps(summary, indent=2)}\n".encode())


def judge(store: Store, new: Bundle, lives_of: LivesOf, *, tallied: bool = False) -> GateVerdict:
    """Against the model that serves. New code makes a new bundle, which must not undo a rollback."""
    try:
        serving = registry.serving_model(store, new.name)
    except BundleError as error:
        return GateVerdict(True, f"The model that served can't be loaded. {error}")
    last = _entry(store, new.name, registry.last_registered(store, new.name))
    if is_trained(new) and not (last.serving or last.verdict.startswith(REFUSED)):
        rolled_back = registry.load_model(store.archive, registry.Edition(last.version, registry.as_json(new.process)))
        if _taught_by(rolled_back.bundle) == _taught_by(new):
            return GateVerdict(False, f"It has the readings and params of {last.version}, which was rolled back.")
    return verdict_of(new, serving, lives_of, tallied=tallied)


def _verdict(workspace: Path, store: Store, new: Model, noted: Registration | None) -> GateVerdict:
    """A registry that has had no trained model, as in a clone, first gets what served where the workspace was."""
    name, copy = new.bundle.name, _serving_path(workspace, new.bundle.name)
    judged = noted if noted and noted.version == new.version and not noted.experiment else None
    served = noted.serving if noted else _version_in(copy, name)
    if served and not any(entry.tools or entry.version == served for entry in registry.versions(store, name)):
        if served == new.version:
            return GateVerdict(True, judged.verdict if judged else "It served where this workspace was.")
        if _version_in(copy, name) == served:
            registry.register(store, name, copy.read_bytes(), serve=True, verdict="It served where this workspace was.")
        elif judged:
            raise InputError(
                f"{served} served in place of {new.version}, and {copy} doesn't hold it. Fetch it with "
                f"`dvc pull`. To go on without it, as if no model had served, delete models/{name}.json."
            )
    if registry.serving(store, name).version == new.version:
        return GateVerdict(True, "It served already.")
    if judged and not judged.serves:
        return GateVerdict(False, judged.verdict)
    return judge(store, new.bundle, functools.partial(_lives, workspace, name))


def _lives(workspace: Path, name: str, tools: set[str], reader: Bundle) -> list[Life]:
    process, rows = read_rows(training_folders(workspace, name))
    rows = [row for row in rows if row.pass_.tool in tools]
    return lives_from(process, rows, reader.recipe, feature_cache(workspace))


def _taught_by(bundle: Bundle) -> tuple:
    # Where readings ended the lives, the ends move with the limit.
    by_readings = bundle.evidence.limit_um is not None
    ends = [edge.tool if by_readings else (edge.tool, edge.passes, edge.ended) for edge in bundle.evidence.edges]
    return [row[:3] for row in bundle.held_out], ends, bundle.params


def _is_registered(store: Store, name: str, noted: Registration) -> bool:
    return not noted.experiment and any(entry.version == noted.version for entry in registry.versions(store, name))


def _entry(store: Store, name: str, version: str | None) -> registry.Version:
    return next(entry for entry in registry.versions(store, name) if entry.version == version)


def _note(workspace: Path, store: Store, name: str, noted: Registration) -> None:
    if noted.serving and _version_in(copy := _serving_path(workspace, name), name) != noted.serving:
        write_whole(copy, registry.bundle_bytes(store.archive, noted.serving))
    _write(workspace, name, noted)


def _write(workspace: Path, name: str, noted: Registration) -> None:
    if noted != read_registration(workspace, name):
        text = msgspec.json.format(msgspec.json.encode(_File(noted)))
        write_whole(bundle_path(workspace, name).with_suffix(".json"), text + b"\n")


def _serving_path(workspace: Path, name: str) -> Path:
    return bundle_path(workspace, name).with_suffix(".serving.zip")


def _version_in(path: Path, name: str) -> str | None:
    return version_of(name, path.read_bytes()) if path.is_file() else None
