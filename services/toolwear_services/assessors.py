"""Picks the model for a call. The registry is read each time, so a promotion holds from the next pass."""

import functools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from toolwear.assessment.graph import Graph
from toolwear.errors import BundleError
from toolwear.models.model import Model
from toolwear.store import Store, registry
from toolwear.store.registry import Edition
from toolwear_services.links import Link
from toolwear_services.loaded import load
from toolwear_services.logs import log
from toolwear_services.monitoring.metrics import timed

REFUSED_FOR_S = 10


@dataclass(frozen=True)
class Assessor:
    """One model, and a graph that names it in every call, so that no answer mixes two."""

    label: str
    model: Model
    graph: Graph
    refusal: str | None = None
    """Why the model that should serve doesn't, if this is an earlier one in its place."""


@dataclass(frozen=True)
class Assessors:
    store: Store
    links: Sequence[Link]
    _picked: dict[str, tuple[Edition, Assessor | str, float]] = field(default_factory=dict)

    def of(self, process: str) -> Assessor:
        return self.of_edition(registry.serving(self.store, process))

    def of_edition(self, wanted: Edition) -> Assessor:
        """For a caller that has read the registry just now."""
        process = wanted.process
        edition, picked, until = self._picked.get(process, (None, "", 0))
        if edition != wanted or time.monotonic() > until:
            picked = self._first_sound(process)
            sound = isinstance(picked, Assessor) and picked.label == wanted.label
            self._picked[process] = wanted, picked, math.inf if sound else time.monotonic() + REFUSED_FOR_S
        if isinstance(picked, str):
            raise BundleError(picked)
        return picked

    def _first_sound(self, process: str) -> Assessor | str:
        """A damaged bundle gives way to the one that served before it. With none left, the reason."""
        refusals = []
        for edition in registry.served(self.store, process):
            try:
                model = load(edition).model
            except BundleError as error:
                refusals.append(str(error))
                log.error(str(error), extra={"fields": {"process": process, "model": edition.version}})
                continue
            steps = {link.step: timed(link.name, functools.partial(link.call, edition)) for link in self.links}
            return Assessor(edition.label, model, Graph(**steps), next(iter(refusals), None))
        return refusals[0]
