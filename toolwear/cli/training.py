"""The commands that train."""

import argparse
import logging
import os
import signal
import sys
from pathlib import Path

from toolwear.errors import InputError

NAMES = ("rnn-rate", "rnn-hidden", "rnn-cycles", "rnn-interval", "classifiers", "accumulate")


def retrain_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--process", action="append", default=[], metavar="P", help="may be repeated (default: all)")
    watch = parser.add_argument_group("as Prefect deployments, on the server that PREFECT_API_URL names")
    watch.add_argument("--watch", action="store_true", help="keep running, and retrain when it is due")
    watch.add_argument("--cron", default="0 2 * * 0", help="the schedule, in UTC (default: %(default)s)")
    watch.add_argument("--url", help="also retrain when this toolwear server reports drift or rising error")
    watch.add_argument("--check-every-s", type=float, default=3600, metavar="S", help="default: %(default)s")


def run_retrain(arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.params import params_for, read_params

    workspace = Path()
    names = arguments.process or list(read_params(workspace)["processes"])
    for name in names:
        params_for(workspace, name)
    log_progress()
    if arguments.watch:
        _watch(workspace, arguments)
        return

    from toolwear_training.pipeline.retraining import retrain

    # As an exception, it stops DVC and its stage on the way out.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    retrain(workspace, names)


def _watch(workspace: Path, arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.flows import prepare_prefect

    if not os.environ.get("PREFECT_API_URL"):
        raise InputError(
            "--watch needs a Prefect server. Start one with `prefect server start`, and set PREFECT_API_URL."
        )
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "INFO")
    prepare_prefect(workspace)

    from toolwear_training.pipeline.deployments import serve_retraining

    serve_retraining(
        workspace, arguments.process, cron=arguments.cron, url=arguments.url, every_s=arguments.check_every_s
    )


def stage_arguments(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(dest="stage", required=True)
    for stage in ("lock", "prepare"):
        stages.add_parser(stage)
    for stage in ("simulate", "train", "register"):
        stages.add_parser(stage).add_argument("subject", metavar="P")
    for stage in ("train_all", "report_all"):
        stages.add_parser(stage).add_argument("subject", nargs="*", metavar="P", help="default: all")


def run_stage(arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.turns import end_with_caller, hold_turn_for_dvc

    log_progress()
    if arguments.stage == "lock":
        hold_turn_for_dvc(Path())
        return
    end_with_caller()

    from toolwear_training.pipeline.flows import prepare_libraries

    prepare_libraries(Path())

    from toolwear_training.pipeline import stages

    getattr(stages, arguments.stage)(Path(), *([arguments.subject] if "subject" in arguments else []))


def study_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", choices=NAMES, metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--process", required=True, help="the process whose data is studied")
    parser.add_argument("--budget-minutes", type=float, default=10, help="of one core; inf for no limit (default: 10)")
    parser.add_argument("--tool", help="the tool of `accumulate` (default: the one with most passes)")


def run_study(arguments: argparse.Namespace) -> None:
    from toolwear_training.studies.flow import run_study

    if not arguments.budget_minutes > 0:
        raise InputError(f"--budget-minutes is {arguments.budget_minutes:g}. Give a number above 0.")
    if arguments.tool and arguments.name != "accumulate":
        raise InputError(f"{arguments.name} studies every tool. Leave out --tool, which is for accumulate.")
    table = run_study(Path(), arguments.process, arguments.name, arguments.budget_minutes, arguments.tool)
    print(table.to_string(index=False, float_format="{:.4g}".format, na_rep="-"))


def log_progress() -> None:
    """Training's messages go to stderr as plain lines, whatever Prefect does to the root logger."""
    logger = logging.getLogger("toolwear_training")
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.handlers = [logging.StreamHandler()]
