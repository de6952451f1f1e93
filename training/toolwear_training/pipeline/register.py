"""A bundle goes into the registry and serves if it may. `models/` notes the outcome, for a registry that lacks it."""

import dataclasses
import json
from pathlib import Path

from toolwear.datasets.dataset import find_file
from toolwear.errors import BundleError, InputError
from toolwear.models.bundle import Bundle, pack, untrained
from toolwear.models.model import Model, open_model, version_of
from toolwear.process import Process
from toolwear.process_file import process_from, read_process
from toolwear.store import Store, registry
from toolwear_training.pipeline.files import write_whole
from toolwear_training.pipeline.gate import (
    REFUSED,
    GateVerdict,
    is_trained,
    verdict_by_comparing,
    verdict_without_comparing,
)
from toolwear_training.pipeline.loading import lives_from, read_rows
from toolwear_training.pipeline.provenance import Registration, note_provenance, read_provenance, version_in
from toolwear_training.pipeline.workspace import (
    bundle_path,
    dataset_folder,
    feature_cache,
    serving_path,
    training_folders,
)


def register_process(workspace: Path, store: Store, name: str) -> str:
    """Judges `models/P.zip` and puts process.yaml's rules into force. Returns what serves, and why.

    A bundle is judged once, so a rollback or a promotion by hand stands.
    """
    noted = _register(workspace, store, name, read_process(find_file(dataset_folder(workspace, name), "process.yaml")))
    if noted.serving == noted.version:
        return f"{noted.serving} serves. {noted.verdict}".strip()
    said = f"{noted.serving} serves, and {noted.version} is only registered. {noted.verdict}".strip()
    return f"{said} To serve it all the same: toolwear models promote {noted.version}"


def bring_in_step(workspace: Path, store: Store, name: str) -> None:
    """For a process whose stages DVC may skip, though the registry is new, restored or changed by hand."""
    version, noted = version_in(bundle_path(workspace, name), name), read_provenance(workspace, name)
    if noted.registered and noted.registered.version == version:
        _register(workspace, store, name, process_from(noted.registered.rules, f"models/{name}.json"))
    elif version and not noted.trained and not noted.registered:
        register_process(workspace, store, name)


def note_serving(workspace: Path, store: Store, name: str) -> Registration:
    """Copies the registry's state of a process into `models/`."""
    serving, last = registry.serving(store, name), _last_entry(store, name)
    if version_in(serving_path(workspace, name), name) != serving.version:
        write_whole(serving_path(workspace, name), registry.bundle_bytes(store.archive, serving.version))
    noted = Registration(last.version, last.verdict, serving.version, json.loads(serving.rules))
    note_provenance(workspace, name, registered=noted)
    return noted


def _register(workspace: Path, store: Store, name: str, process: Process) -> Registration:
    data = bundle_path(workspace, name).read_bytes()
    noted = read_provenance(workspace, name).registered
    if noted and version_in(serving_path(workspace, name), name) == noted.serving:
        registry.archive_bundle(store.archive, name, serving_path(workspace, name).read_bytes())
    serve_at_once(store, name, process)
    registry.set_process(store, name, process)
    if registry.last_registered(store, name) == version_of(name, data):
        registry.archive_bundle(store.archive, name, data)
    else:
        verdict = _verdict(workspace, store, open_model(data), noted)
        registry.register(store, name, data, serve=verdict.serve, verdict=verdict.why)
    return note_serving(workspace, store, name)


def serve_at_once(store: Store, name: str, process: Process) -> None:
    """Gives a new process an untrained bundle. The registry serves the first that it gets, with no gate."""
    if registry.last_registered(store, name) is None:
        registry.register(store, name, pack(untrained(name, process)), verdict="Added, not yet trained.")


def _verdict(workspace: Path, store: Store, new: Model, noted: Registration | None) -> GateVerdict:
    name = new.bundle.name
    try:
        serving = registry.serving_model(store, name)
    except BundleError as error:
        return GateVerdict(True, f"The model that served can't be loaded. {error}")
    if not is_trained(serving.bundle):
        if noted and noted.serving == new.version:
            return GateVerdict(True, noted.verdict)
        serving = _restored(workspace, store, name, noted) or serving
    if serving.version == new.version:
        return GateVerdict(True, "It served already.")
    if noted and noted.version == new.version != noted.serving:
        return GateVerdict(
            False, noted.verdict if noted.verdict.startswith(REFUSED) else "It was taken out of service."
        )
    if verdict := verdict_without_comparing(new.bundle, serving.bundle):
        return verdict
    if rolled_back := _rolled_back_twin(store, new.bundle):
        return GateVerdict(False, f"It has the readings and params of {rolled_back}, which was rolled back.")

    unseen = set(new.bundle.tools) - set(serving.bundle.tools)
    process, rows = read_rows(training_folders(workspace, name))
    rows = [row for row in rows if row.pass_.tool in unseen]
    lives = lives_from(process, rows, serving.bundle.recipe, feature_cache(workspace))
    return verdict_by_comparing(new.bundle, serving, lives)


def _restored(workspace: Path, store: Store, name: str, noted: Registration | None) -> Model | None:
    """Serves what served where the workspace came from, in a registry that has never had it."""
    path = serving_path(workspace, name)
    copied = version_in(path, name)
    served = noted.serving if noted else copied
    if served is None or any(entry.version == served for entry in registry.versions(store, name)):
        return None
    if copied == served:
        registry.register(store, name, path.read_bytes(), serve=True, verdict="It served where this workspace was.")
        return registry.serving_model(store, name)
    if noted and noted.version != noted.serving:
        raise InputError(
            f"{noted.serving} served in place of {noted.version}, and {path} doesn't hold it. Fetch it with "
            f"`dvc pull`. To go on without it, as if no model had served, delete models/{name}.json."
        )
    return None


def _rolled_back_twin(store: Store, new: Bundle) -> str | None:
    """An upgrade makes a new bundle, which must not bring back a model that somebody took out of service."""
    last = _last_entry(store, new.name)
    if last.serving or last.verdict.startswith(REFUSED):
        return None
    edition = dataclasses.replace(registry.serving(store, new.name), version=last.version)
    return last.version if _taught_by(registry.load_model(store.archive, edition).bundle) == _taught_by(new) else None


def _taught_by(bundle: Bundle) -> tuple:
    # Where readings ended the lives, the ends move with the limit.
    by_readings = bundle.evidence.limit_um is not None
    ends = [edge.tool if by_readings else (edge.tool, edge.passes, edge.ended) for edge in bundle.evidence.edges]
    return [row[:3] for row in bundle.held_out], ends, bundle.params


def _last_entry(store: Store, name: str) -> registry.Version:
    version = registry.last_registered(store, name)
    return next(entry for entry in registry.versions(store, name) if entry.version == version)
