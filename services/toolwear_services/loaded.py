"""The models that this OS process has open, shared by all the services in it."""

import functools
import threading
from dataclasses import dataclass

from toolwear.assessment.graph import Graph, local_graph
from toolwear.models.model import Model
from toolwear.store import archive_of, registry
from toolwear.store.registry import Edition
from toolwear_services import settings

KEPT_A_PROCESS = 2
"""Passes on the old model are still under way when the new one arrives."""

_open: dict[str, dict[Edition, "Loaded"]] = {}
_opening = threading.Lock()
_archive = functools.cache(archive_of)


@dataclass(frozen=True)
class Loaded:
    model: Model
    graph: Graph


def load(edition: Edition) -> Loaded:
    if found := _open.get(edition.process, {}).get(edition):
        return found
    with _opening:
        kept = _open.setdefault(edition.process, {})
        if edition not in kept:
            model = registry.load_model(_archive(settings.current().workspace), edition)
            kept[edition] = Loaded(model, local_graph(model))
            for other in list(kept)[:-KEPT_A_PROCESS]:
                del kept[other]
        return kept[edition]
