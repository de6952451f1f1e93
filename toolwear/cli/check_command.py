"""`toolwear check DATASET`"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="a folder with process.yaml and a pass table")


def run(arguments: argparse.Namespace) -> None:
    from toolwear.datasets.check import check_dataset
    from toolwear.datasets.dataset import Row
    from toolwear.datasets.passes import Signals
    from toolwear.datasets.process import Process
    from toolwear.signals.cut import steady_cut
    from toolwear.signals.quality import FAULTS

    def judge(signals: Signals, process: Process, row: Row) -> dict[str, str]:
        return {channel: FAULTS[fault] for channel, fault in steady_cut(signals, process, row.pass_)[1].items()}

    findings = check_dataset(arguments.dataset, judge)
    for note in findings.notes:
        print(f"Note: {note}", flush=True)
    dataset = findings.require_sound()
    rows, limit_um = dataset.rows, dataset.process.severe_above_um
    worn = {row.pass_.tool for row in rows if (row.wear_um or 0) > limit_um}
    print(
        f"{dataset.folder} can be used{' (simulated data)' * dataset.process.simulated}. "
        f"Tools: {len({row.pass_.tool for row in rows})}, past the limit: {len(worn)}. "
        f"Passes recorded: {sum(row.recorded for row in rows)}, "
        f"measured: {sum(row.wear_um is not None for row in rows)}."
    )
