"""`toolwear import SET SOURCE`"""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("set", choices=["nasa-mill", "phm2010"])
    parser.add_argument("source", type=Path, help="NASA's mill.mat, or the folder of the unpacked PHM data")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="the new dataset (default: the set's name)")
    parser.add_argument("--signals", action="store_true", help="phm2010: keep the signals, not 70 statistics of them")


def run(arguments: argparse.Namespace) -> None:
    from toolwear.datasets import public

    folder = arguments.out or Path(arguments.set)
    if arguments.set == "nasa-mill":
        rows = public.import_nasa_mill(arguments.source, folder)
    else:
        if not arguments.out and folder.resolve() == arguments.source.resolve():
            folder = Path("phm2010-dataset")
        rows = public.import_phm2010(arguments.source, folder, signals=arguments.signals)
    print(f"Wrote {folder}: {len({row.pass_.tool for row in rows})} tools, {len(rows)} passes.")
    print(f"In a workspace, run: toolwear add {folder}")
