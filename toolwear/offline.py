"""Assessing a dataset in this process, with nothing stored."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from tqdm import tqdm

from toolwear.assessment.answer import answer
from toolwear.assessment.graph import local_graph, observe, states_after
from toolwear.datasets.dataset import read_dataset
from toolwear.events import Event, Judgement, Measurement, Observation
from toolwear.formats.signal_files import read_signals
from toolwear.models.model import Model
from toolwear.store import open_store, registry


@dataclass(frozen=True)
class LoadedModel:
    model: Model

    def assess(self, dataset: str | Path, *, use_measurements: bool = False) -> list[dict[str, Any]]:
        """One for each recorded pass, by tool and pass. Only what was seen after earlier passes is ever used."""
        return list(self.assessments(dataset, use_measurements=use_measurements))

    def assessments(self, dataset: str | Path, *, use_measurements: bool = False) -> Iterator[dict[str, Any]]:
        """The same, a tool at a time."""
        model, graph = self.model, local_graph(self.model)
        rows = read_dataset(Path(dataset), model.process, wear=use_measurements).rows
        shown = tqdm(rows, desc="Assessing", unit="pass", disable=None, leave=False)
        for tool, life in groupby(shown, lambda row: row.pass_.tool):
            events: list[Event] = []
            for row in life:
                if row.recorded:
                    signals = read_signals(row.file.read_bytes(), str(row.file), model.process) if row.file else None
                    events.append(observe(graph, model, row.pass_, signals))
                if row.judged:
                    events.append(Judgement(row.pass_.number, row.judged))
                if row.wear_um is not None:
                    events.append(Measurement(row.pass_.number, row.wear_um))
            named = {"process": model.bundle.name, "tool": tool, "edge": 1, "received_at": None}
            for event, state in zip(events, states_after(graph, model, None, events), strict=True):
                if isinstance(event, Observation):
                    yield named | answer(model, state)


def load(workspace: str | Path, process: str) -> LoadedModel:
    """The model that serves a process in a workspace."""
    store = open_store(workspace)
    try:
        return LoadedModel(registry.serving_model(store, process))
    finally:
        store.close()
