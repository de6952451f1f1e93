import argparse
import os
from pathlib import Path

from toolwear.cli.progress import log_progress
from toolwear.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--process", action="append", default=[], metavar="P", help="may be repeated (default: all)")
    watch = parser.add_argument_group("as Prefect deployments, on the server that PREFECT_API_URL names")
    watch.add_argument("--watch", action="store_true", help="keep running, and retrain when it is due")
    watch.add_argument("--cron", default="0 2 * * 0", help="the schedule, in UTC (default: %(default)s)")
    watch.add_argument("--url", help="also retrain when this toolwear server reports drift or rising error")
    watch.add_argument("--check-every-s", type=float, default=3600, metavar="S", help="default: %(default)s")


def run(arguments: argparse.Namespace) -> None:
    from toolwear_training.params import params_for, read_params

    workspace = Path()
    names = arguments.process or list(read_params(workspace)["processes"])
    for name in names:
        params_for(workspace, name)
    log_progress()
    if arguments.watch:
        _watch(workspace, arguments)
        return

    from toolwear_training.retraining import retrain

    for name in names:
        retrain(workspace, name)


def _watch(workspace: Path, arguments: argparse.Namespace) -> None:
    from toolwear_training.prefect_server import prepare_prefect

    if not os.environ.get("PREFECT_API_URL"):
        raise InputError(
            "--watch needs a Prefect server. Start one with `prefect server start`, and set PREFECT_API_URL."
        )
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "INFO")
    prepare_prefect(workspace)

    from toolwear_training.deployments import serve_retraining

    serve_retraining(
        workspace, arguments.process, cron=arguments.cron, url=arguments.url, every_s=arguments.check_every_s
    )
