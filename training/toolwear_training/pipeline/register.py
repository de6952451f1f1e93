"""The `register` stage: a bundle goes into the registry, and serves if it may."""

from contextlib import closing
from pathlib import Path

from toolwear.errors import BundleError
from toolwear.models.bundle import Bundle
from toolwear.models.model import Model, open_model
from toolwear.store import Store, open_store, registry
from toolwear_training.pipeline.gate import TOLERANCE, Comparison, compare
from toolwear_training.pipeline.workspace import bundle_path, feature_cache, training_folders

_REFUSED = "Refused by the gate"


def register_process(workspace: Path, name: str) -> str:
    """Returns what serves, and why. A bundle is judged once, so a rollback or a promotion by hand stands."""
    data = bundle_path(workspace, name).read_bytes()
    new = open_model(data)
    with closing(open_store(workspace)) as store:
        is_new = registry.last_registered(store, name) != new.version
        serve, verdict = _judge(workspace, store, name, new) if is_new else (False, "")
        registry.register(store, name, data, serve=serve, verdict=verdict)
        registry.set_process(store, name, new.process)
        serving = registry.serving(store, name).version
    if serving == new.version:
        return f"{serving} serves. {verdict}".strip()
    said = f"{serving} serves, and {new.version} is only registered. {verdict}".strip()
    return f"{said} To serve it all the same: toolwear models promote {new.version}"


def _judge(workspace: Path, store: Store, name: str, new: Model) -> tuple[bool, str]:
    try:
        serving = registry.serving_model(store, name) if registry.last_registered(store, name) else None
    except BundleError as error:
        return True, f"The model that served can't be loaded. {error}"
    no_model_serves = serving is None or serving.bundle.estimator is None
    if new.bundle.estimator is None:
        return no_model_serves, f"No model can be trained yet. {' '.join(new.bundle.needs)}"
    if serving is None or no_model_serves:
        return True, "It is the first trained model."
    if serving.version == new.version:
        return True, "It served already."
    if rolled_back := _rolled_back_twin(store, name, new.bundle):
        return False, f"It has the readings and params of {rolled_back}, which was rolled back."
    comparisons = _comparisons(workspace, name, new, serving)
    figures = "; ".join(map(str, comparisons)) or "the two models have no measured pass in common"
    if all(comparison.passed for comparison in comparisons):
        return True, f"Passed the gate: {figures}."
    return False, f"{_REFUSED}, which allows {TOLERANCE:.0%} more error: {figures}."


def _comparisons(workspace: Path, name: str, new: Model, serving: Model) -> list[Comparison]:
    # Imported here, since most runs of this stage find nothing new and should be quick.
    from toolwear_training.pipeline.loading import lives_from, read_rows
    from toolwear_training.scoring.predictions import predictions_of

    unseen = {tool for tool, *_ in new.bundle.held_out} - set(serving.bundle.tools)
    process, rows = read_rows(training_folders(workspace, name))
    rows = [row for row in rows if row.pass_.tool in unseen]
    lives = lives_from(process, rows, serving.bundle.recipe, feature_cache(workspace))
    answered = predictions_of(serving, lives)[["tool", "pass", "measured_um", "estimate_um"]].dropna()
    comparisons = (
        compare(new.bundle.held_out, serving.bundle.held_out, "that the serving model trained on"),
        compare(new.bundle.held_out, answered.itertuples(index=False), "that it never saw"),
    )
    return [comparison for comparison in comparisons if comparison]


def _rolled_back_twin(store: Store, name: str, new: Bundle) -> str | None:
    """A new limit or risk makes a new bundle, which must not bring back a model that somebody took out of service."""
    version = registry.last_registered(store, name)
    last = next(entry for entry in registry.versions(store, name) if entry.version == version)
    if last.serving or last.verdict.startswith(_REFUSED):
        return None
    old = registry.load_model(store.archive, registry.Basis(last.version, registry.serving(store, name).rules)).bundle
    same_readings = [row[:3] for row in old.held_out] == [row[:3] for row in new.held_out]
    return last.version if same_readings and old.params == new.params else None
