import argparse
import shlex
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="made if it doesn't exist")


def run(arguments: argparse.Namespace) -> None:
    from toolwear_training.workspace import create_workspace

    create_workspace(arguments.folder)
    folder = shlex.quote(str(arguments.folder))
    print(f"Made a workspace. Next:\n  cd {folder}\n  toolwear add DATASET\n  dvc repro", file=sys.stderr)
