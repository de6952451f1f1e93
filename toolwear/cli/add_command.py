import argparse
import os
import sys
import unicodedata
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET", help="a folder with process.yaml")
    parser.add_argument("--name", metavar="P", help="the process's name (default: the folder's)")


def run(arguments: argparse.Namespace) -> None:
    from toolwear_training.adding import add_dataset

    # macOS spells a folder's umlauts as two characters.
    name = unicodedata.normalize("NFC", arguments.name or Path(os.path.normpath(arguments.dataset.absolute())).name)
    rows = add_dataset(Path(), arguments.dataset, name).rows
    tools, measured = len({row.pass_.tool for row in rows}), sum(row.wear_um is not None for row in rows)
    passes = sum(row.recorded for row in rows)
    print(f"data/{name}: {tools} tools, {passes} passes, {measured} measured. Train with `dvc repro`.", file=sys.stderr)
