import argparse
import sys
from pathlib import Path

from toolwear.cli.progress import log_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(dest="stage", required=True)
    stages.add_parser("prepare")
    for stage in ("simulate", "train", "register"):
        stages.add_parser(stage).add_argument("process")


def run(arguments: argparse.Namespace) -> None:
    workspace = Path()
    log_progress()
    match arguments.stage:
        case "prepare":
            from toolwear_training.workspace import prepare

            prepare(workspace)
        case "simulate":
            from toolwear_training.simulating import simulate_process

            simulate_process(workspace, arguments.process)
        case "train":
            from toolwear_training.prefect_server import prepare_prefect

            prepare_prefect(workspace)

            from toolwear_training.training_stage import train_process

            train_process(workspace, arguments.process)
        case "register":
            from toolwear_training.registering import register_process

            print(register_process(workspace, arguments.process), file=sys.stderr)
