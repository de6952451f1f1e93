import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, help="a dataset folder")
    parser.add_argument("--process", required=True, help="the process whose model answers")
    parser.add_argument("--use-measurements", action="store_true", help="correct each pass by earlier passes' wear")
    parser.add_argument("--json", action="store_true", help="print one assessment a line")


def run(arguments: argparse.Namespace) -> None:
    from toolwear.cli.output import print_assessments
    from toolwear.offline import load

    assessor = load(".", arguments.process)
    assessments = assessor.assessments(arguments.dataset, use_measurements=arguments.use_measurements)
    print_assessments(assessments, arguments.json)
