"""The `toolwear` command."""

import argparse
import importlib
import io
import sys
from collections.abc import Sequence

from toolwear import __version__, telemetry
from toolwear.errors import ToolwearError

COMMANDS = {
    "demo": ("demo", "Simulate, train, serve and play tools through the API"),
    "init": ("workspace", "Make an empty workspace"),
    "new": ("datasets", "Draft a dataset from a folder of exports"),
    "import": ("datasets", "Convert a public data set into a dataset folder"),
    "split": ("machines", "Cut a recording of a whole program or shift into passes"),
    "inspect": ("inspect", "Show what is read from one signal file"),
    "check": ("datasets", "List every problem in a dataset"),
    "add": ("workspace", "Put a dataset into this workspace"),
    "remove": ("workspace", "Stop training and serving a process, and keep its history"),
    "assess": ("assess", "Assess a dataset, with no server and nothing stored"),
    "serve": ("serve", "Serve every process over HTTP"),
    "backup": ("backup", "Write the whole workspace to one file, while it serves"),
    "restore": ("backup", "Bring a backup back, into an empty folder"),
    "collect": ("machines", "Follow machines live, and post their passes"),
    "replay": ("assess", "Send a dataset's passes to a server"),
    "models": ("workspace", "List, promote or roll back models"),
    "drift": ("drift", "Compare a dataset with a model's training data"),
    "value": ("value", "Report what the advice has been worth"),
    "retrain": ("training", "Train again, with the edges that were served and measured"),
    "study": ("training", "Run a study of the published methods"),
    "stage": ("training", "Run one stage of dvc.yaml, as `dvc repro` does"),
}
"""Each command's module, which has `NAME_arguments` and `run_NAME` and is imported only when called; and its help."""


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="toolwear", description="Tool wear, the next pass and when to change.")
    parser.add_argument("--version", action="version", version=f"toolwear {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (subject, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name in words[:1]:
            module = importlib.import_module(f"toolwear.cli.{subject}")
            getattr(module, f"{name}_arguments")(command)
            command.set_defaults(run=getattr(module, f"run_{name}"))
    return parser.parse_args(words)


def main(argv: Sequence[str] | None = None) -> int:
    telemetry.switch_off()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A console may lack µ, or the script of a tool's name.
    try:
        arguments = parse(sys.argv[1:] if argv is None else argv)
        arguments.run(arguments)
    except ToolwearError as error:
        print(error, file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:
        print(f"This command needs {error.name}, which is not installed. `pip install .` brings all.", file=sys.stderr)
        return 2
    except BrokenPipeError:
        sys.stdout = sys.stderr  # The reader has gone, and the flush at exit would fail too.
    except KeyboardInterrupt:
        return 130
    return 0
