"""`toolwear new FOLDER`"""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="the exports: a subfolder a tool, a file a pass")
    parser.add_argument("--limit-um", type=float, default=300, help="the wear limit (default: 300)")
    parser.add_argument("--wear", type=Path, metavar="TABLE", help="take the wear from a table of tool, pass and wear")


def run(arguments: argparse.Namespace) -> None:
    from toolwear.datasets.drafts import draft_dataset
    from toolwear.datasets.names import listing

    folder = arguments.folder
    draft = draft_dataset(folder, limit_um=arguments.limit_um, readings=arguments.wear)
    for note in draft.notes:
        print(note, file=sys.stderr)
    tools = {row.pass_.tool for row in draft.rows}
    print(
        f"Drafted {folder}: {len(tools)} tools, {len(draft.rows)} passes, channels {listing(draft.process.channels)}."
    )
    steps = [
        f"In {folder / 'process.yaml'}, confirm the limit ({draft.process.severe_above_um:g} µm) and the channels.",
        *([] if arguments.wear else [f"In {folder / 'passes.csv'}, fill in wear_um where it was measured."]),
        f"Run: toolwear check {folder}",
    ]
    for number, step in enumerate(steps, 1):
        print(f"{number}. {step}")
