"""The commands that train."""

import argparse
import logging
import os
import signal
import sys
import threading
import time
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
    from toolwear_training.pipeline.flows import has_shared_server, prepare_libraries, require_server
    from toolwear_training.pipeline.retraining import recorded, retrain

    workspace = Path()
    if arguments.process:
        _check_names(workspace, arguments.process)
    log_progress()
    if arguments.watch:
        _watch(workspace, arguments)
        return
    _exit_on_sigterm()
    with recorded(workspace):
        prepare_libraries(workspace)
        if has_shared_server():
            from toolwear_training.pipeline.deployments import retrain_now

            require_server()
            retrain_now(str(workspace.resolve()), arguments.process)
        else:
            retrain(workspace, arguments.process)


def _check_names(workspace: Path, names: list[str]) -> None:
    from toolwear.text.names import listing
    from toolwear_training.pipeline.retraining import trainable

    known = trainable(workspace)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"There is no process {unknown[0]!r} to retrain. There are: {listing(known, 20) or 'none'}.")


def _watch(workspace: Path, arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.flows import has_shared_server, prepare_libraries
    from toolwear_training.pipeline.params import read_params

    read_params(workspace)
    if not has_shared_server():
        raise InputError(
            "--watch needs a Prefect server. Start one with `prefect server start`, and set PREFECT_API_URL. "
            "Or let a timer run plain `toolwear retrain`, which needs none."
        )
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "INFO")
    prepare_libraries(workspace)

    from toolwear_training.pipeline.deployments import serve_retraining

    serve_retraining(
        workspace, arguments.process, cron=arguments.cron, url=arguments.url, every_s=arguments.check_every_s
    )


def stage_arguments(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(dest="stage", required=True)
    for stage in ("prepare", "counted", "lock", "train_all", "report_all"):
        stages.add_parser(stage).set_defaults(process=[])
    for stage in ("simulate", "fit", "gate", "report", "train", "register"):
        stages.add_parser(stage).add_argument("process", nargs=1, metavar="P")


def run_stage(arguments: argparse.Namespace) -> None:
    from toolwear_training.pipeline.flows import prepare_libraries
    from toolwear_training.pipeline.params import read_params
    from toolwear_training.pipeline.stages import COMMANDS
    from toolwear_training.pipeline.workspace import locked

    workspace = Path()
    read_params(workspace)
    log_progress()
    _exit_on_sigterm()
    threading.Thread(target=_stop_when_orphaned, args=(os.getppid(),), daemon=True).start()
    prepare_libraries(workspace)
    with locked(workspace):
        for step in COMMANDS[arguments.stage]:
            step(workspace, *arguments.process)


def _exit_on_sigterm() -> None:
    """As an exception, it stops on the way out all that was started: DVC, the workers and Prefect's server."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _stop_when_orphaned(parent: int) -> None:
    """DVC passes no signal on to its stage."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)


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
