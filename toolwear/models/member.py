"""A trained member of a model as data, and running it on rows."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from toolwear import telemetry
from toolwear.errors import BundleError

if TYPE_CHECKING:
    import onnxruntime

KINDS = "toolwear.models.members"

Floats = NDArray[np.float64]

Runner = Callable[[Floats, Floats | None], tuple[Floats, Floats | None]]
"""Takes consecutive passes of one edge, shape (passes, the member's columns), and the memory that the previous call
returned (None on a new edge). Returns shape (passes, outputs), where output 0 is the wear in µm, and the new memory."""


@dataclass(frozen=True)
class Member:
    kind: str
    """The module in `toolwear.models.members` whose `runner(member) -> Runner` runs it."""
    columns: tuple[str, ...]
    arrays: Mapping[str, np.ndarray] = field(default_factory=dict)
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    """ONNX or Treelite."""


def runner_on(member: Member, columns: Sequence[str]) -> Runner:
    """The member's runner, for rows that have these columns."""
    try:
        runner = importlib.import_module(f"{KINDS}.{member.kind}").runner(member)
    except ModuleNotFoundError as error:
        if error.name != f"{KINDS}.{member.kind}":
            raise
        raise BundleError(f"The model has a member of kind {member.kind!r}. Upgrade toolwear to run it.") from error
    index = places(tuple(columns), member.columns)
    if (index < 0).any():
        raise BundleError(f"A {member.kind} member reads {member.columns[index.argmin()]}, which its model lacks.")
    return lambda rows, memory: runner(rows[:, index], memory)


# A served process looks up about five lists of names for each pass, and a plant has hundreds of processes.
@lru_cache(maxsize=4096)
def places(known: tuple[str, ...], wanted: tuple[str, ...]) -> np.ndarray:
    """The index of each wanted name among the known, or -1."""
    place = {name: index for index, name in enumerate(known)}
    return np.array([place.get(name, -1) for name in wanted], int)


def open_network(blob: bytes) -> "onnxruntime.InferenceSession":
    # Most models hold no network, and their servers are spared this import.
    with telemetry.switched_off():
        import onnxruntime
    onnxruntime.disable_telemetry_events()

    options = onnxruntime.SessionOptions()
    # The networks are so small that waking a second thread costs more than it saves.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    return onnxruntime.InferenceSession(blob, options, providers=["CPUExecutionProvider"])
