"""`python -m toolwear.datasets.simulator SETUP FOLDER` writes a simulated dataset."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from toolwear.datasets.simulator import SETUPS, Chipping, DeadSensor, HarderMaterial, simulate
from toolwear.process_file import read_process

FAULTS = {"chipping": Chipping, "dead-sensor": DeadSensor, "harder-material": HarderMaterial}


def whole(text: str) -> int:
    if int(text) < 0:
        raise ValueError(text)
    return int(text)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m toolwear.datasets.simulator", description="Simulate a dataset.")
    parser.add_argument("setup", choices=SETUPS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tools", type=whole, help="how many tools (default: 8 for milling, 6 for turning)")
    parser.add_argument("--first-tool", type=whole, default=0, help="how many tools to skip, to get new ones")
    parser.add_argument("--passes", type=whole, help="a typical life (default: 18 for milling, 7.5 for turning)")
    parser.add_argument("--samples", type=whole, help="a record's length (default: 94000 for milling, 512 for turning)")
    parser.add_argument("--measure-every", type=whole, default=1, metavar="N", help="passes a reading; 0 for none")
    parser.add_argument("--seed", type=whole, default=0)
    parser.add_argument("--two-operations", action="store_true", help="alternate between roughing and finishing")
    parser.add_argument("--fault", choices=FAULTS, help="strikes every tool")
    parser.add_argument("--at-pass", type=whole, default=5, help="when the fault strikes (default: 5)")
    parser.add_argument("--chip-um", type=whole, default=100, help="the size of a chip (default: 100)")
    options = vars(parser.parse_args(argv))
    kind, at_pass, chip_um = FAULTS.get(options.pop("fault")), options.pop("at_pass"), options.pop("chip_um")
    fault = Chipping(at_pass, chip_um) if kind is Chipping else kind and kind(at_pass)

    folder = options["folder"]
    if (folder / "process.yaml").exists() and not read_process(folder / "process.yaml").simulated:
        parser.error(f"{folder} holds a real dataset. Choose another folder.")
    simulate(**options, fault=fault)


if __name__ == "__main__":
    main()
