"""The `simulate` stage: a simulated process's dataset, from its entry in params.yaml."""

from pathlib import Path

from toolwear.datasets.simulator import simulate
from toolwear.errors import InputError
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.workspace import dataset_folder

_OPTIONS = ("tools", "passes", "samples", "seed", "measure_every", "two_operations")


def simulate_process(workspace: Path, name: str) -> None:
    options = (read_params(workspace).get("simulated") or {}).get(name)
    if not isinstance(options, dict) or not options.keys() <= set(_OPTIONS):
        raise InputError(f"params.yaml: simulated.{name} must be a mapping, with keys from {', '.join(_OPTIONS)}.")
    simulate(name, dataset_folder(workspace, name), **options)
