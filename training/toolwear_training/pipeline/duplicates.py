"""Knowing an edge by its values, so that one that training holds already is not learned twice under another name."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from toolwear.datasets.dataset import Row
from toolwear.errors import InputError
from toolwear.passes import Pass, Signals
from toolwear.process import Process
from toolwear_training.pipeline.served_signals import read_as_sampled

_TELLING_VALUES = 8
"""Two edges don't share this many different indicator values by chance."""
_MOST_ALIKE = 100
"""A first pass that more tools share tells nothing, and comparing with each would make the export quadratic."""


@dataclass(frozen=True)
class KnownEdge:
    """What is known of one edge, whether it comes from a dataset or from the store."""

    passes: dict[int, Pass] = field(default_factory=dict)
    signals: dict[int, Callable[[], Signals | None]] = field(default_factory=dict)
    wear_um: dict[int, float] = field(default_factory=dict)
    judged: set[int] = field(default_factory=set)
    _digests: dict[int, bytes | None] = field(default_factory=dict)

    def digest(self, number: int) -> bytes | None:
        """Of the parsed signals, so that a file and the same values sent as JSON agree.

        Signals that are absent, dead or unreadable have none.
        """
        if number not in self.signals:
            return None
        if number not in self._digests:
            try:
                signals = self.signals[number]()
            except InputError:
                signals = None
            values = np.zeros(1) if signals is None else np.nan_to_num(signals)
            self._digests[number] = hashlib.sha256(values.tobytes()).digest() if np.diff(values).any() else None
        return self._digests[number]

    def signature(self) -> int | None:
        """Equal for an edge that was sent twice, whole. None where nothing could show that."""
        values = [value for each in self.passes.values() for _, value in sorted(each.indicators.items())]
        digest = self.digest(min(self.passes))
        return hash((digest, len(self.passes), *values)) if digest or len(set(values)) >= _TELLING_VALUES else None

    def fingerprint(self, number: int) -> Hashable:
        """Equal for duplicates at a pass that both hold. It is empty where nothing could show them to be duplicates."""
        indicators, digest = tuple(sorted(self.passes[number].indicators.items())), self.digest(number)
        return (indicators, digest) if indicators or digest else tuple(sorted(self.wear_um.items())[:2])


class KnownEdges:
    """The tools of the training data, in which a duplicate is found in the same time however many there are."""

    def __init__(self, process: Process) -> None:
        self.records: dict[str, KnownEdge] = {}
        self._process = process
        self._tools: list[str] = []
        self._first_passes: set[int] = set()
        # By pass number. Fingerprints need signals read, so tools are indexed only when a search comes.
        self._index: dict[int, dict[Hashable, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._indexed: dict[int, int] = defaultdict(int)

    def add(self, rows: Iterable[Row]) -> None:
        """Each tool's rows come in the order of its passes."""
        for row in rows:
            tool, number = row.pass_.tool, row.pass_.number
            if tool not in self.records:
                self.records[tool] = KnownEdge()
                self._tools.append(tool)
            record = self.records[tool]
            if row.recorded:
                if not record.passes:
                    self._first_passes.add(number)
                record.passes[number] = row.pass_
            if row.file:
                record.signals[number] = functools.partial(self._signals, row)
            if row.wear_um is not None:
                record.wear_um[number] = row.wear_um
            if row.judged:
                record.judged.add(number)

    def duplicate_of(self, served: KnownEdge) -> str | None:
        return next((tool for tool in self._alike(served) if same_edge(served, self.records[tool])), None)

    def _alike(self, served: KnownEdge) -> Iterator[str]:
        """Two records of one edge first meet at the first pass of one of them."""
        for number in sorted({min(served.passes), *(self._first_passes & served.passes.keys())}):
            index = self._index[number]
            for tool in self._tools[self._indexed[number] :]:
                if number in self.records[tool].passes:
                    index[self.records[tool].fingerprint(number)].append(tool)
            self._indexed[number] = len(self._tools)
            if fingerprint := served.fingerprint(number):
                yield from index[fingerprint][:_MOST_ALIKE]

    def _signals(self, row: Row) -> Signals:
        assert row.file
        return read_as_sampled(row.file, self._process)[0]


def same_edge(one: KnownEdge, other: KnownEdge, *, likely: bool = False) -> bool:
    """Nothing may differ in the passes that both hold. Unless it is likely, something must also tell."""
    shared = sorted(one.passes.keys() & other.passes.keys())
    if not shared or any(one.passes[number].indicators != other.passes[number].indicators for number in shared):
        return False
    for number in shared:
        if one.digest(number) and other.digest(number):
            return one.digest(number) == other.digest(number)
    values = {value for number in shared for value in one.passes[number].indicators.values()}
    readings = [one.wear_um[number] == other.wear_um[number] for number in one.wear_um.keys() & other.wear_um.keys()]
    return likely or len(values) >= _TELLING_VALUES or (len(readings) > 1 and all(readings))
