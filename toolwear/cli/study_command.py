import argparse
from pathlib import Path

from toolwear.errors import InputError

NAMES = ("rnn-rate", "rnn-hidden", "rnn-cycles", "rnn-interval", "classifiers", "accumulate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--process", required=True, help="the process whose data is studied")
    parser.add_argument("--budget-minutes", type=float, default=10, help="of one core; inf for no limit (default: 10)")
    parser.add_argument("--tool", help="the tool of `accumulate` (default: the one with most passes)")


def run(arguments: argparse.Namespace) -> None:
    from toolwear_training.studies.flow import run_study

    if not arguments.budget_minutes > 0:
        raise InputError(f"--budget-minutes is {arguments.budget_minutes:g}. Give a number above 0.")
    if arguments.tool and arguments.name != "accumulate":
        raise InputError(f"{arguments.name} studies every tool. Leave out --tool, which is for accumulate.")
    table = run_study(Path(), arguments.process, arguments.name, arguments.budget_minutes, arguments.tool)
    print(table.to_string(index=False, float_format="{:.4g}".format, na_rep="-"))
