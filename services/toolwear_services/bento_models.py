"""Serving models as BentoML models, so that a bento can carry them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import bentoml

from toolwear.store import Store, registry, rules
from toolwear.store.registry import Edition

BUNDLE = "bundle.zip"


def save(store: Store) -> list[str]:
    """Put each process's serving model, with its rules, into BentoML's store. Returns their tags."""
    tags = []
    for edition in registry.all_serving(store):
        if edition.has_bundle:
            name = re.sub(r"[^a-z0-9]+", "-", f"toolwear-{edition.process}".lower())[:63].rstrip("-")
            tags.append(f"{name}:{edition.label.rpartition(':')[2].replace('+', '-')}")
            with suppress(bentoml.exceptions.NotFound):
                bentoml.models.get(tags[-1])
                continue
            with bentoml.models.create(tags[-1], metadata=asdict(edition)) as model:
                Path(model.path_of(BUNDLE)).write_bytes(registry.bundle_bytes(store.archive, edition.version))
    return tags


def register(store: Store, tags: Iterable[bentoml.Tag]) -> None:
    """Serve those that the registry has never seen. So a retraining or a rollback outlasts a restart."""
    known = {each.version for each in registry.versions(store)}
    for model in map(bentoml.models.get, tags):
        edition = Edition(str(model.info.metadata["version"]), str(model.info.metadata["rules"]))
        if edition.version not in known:
            bundle = Path(model.path_of(BUNDLE)).read_bytes()
            registry.register(store, edition.process, bundle, serve=True, verdict="Came with the bento.")
            rules.apply_file(store, edition.process, edition.todays_process)
