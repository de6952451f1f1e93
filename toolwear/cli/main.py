"""The `toolwear` command. Each subcommand is a module with `add_arguments` and `run`, imported only when called."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from toolwear.errors import ToolwearError

COMMANDS = {
    "demo": "Simulate, train, serve and play tools through the API",
    "init": "Make an empty workspace",
    "new": "Draft a dataset from a folder of exports",
    "import": "Convert a public data set into a dataset folder",
    "inspect": "Show what is read from one signal file",
    "check": "List every problem in a dataset",
    "add": "Put a dataset into this workspace",
    "assess": "Assess a dataset, with no server and nothing stored",
    "serve": "Serve every process over HTTP",
    "replay": "Send a dataset's passes to a server",
    "models": "List, promote or roll back models",
    "drift": "Compare a dataset with a model's training data",
    "retrain": "Train again, with the edges that were served and measured",
    "study": "Run a study of the published methods",
    "stage": "Run one stage of dvc.yaml, as `dvc repro` does",
}


def parse(words: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="toolwear", description="Tool wear, the next pass and when to change.")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary}.")
        if name in words[:1]:
            module = importlib.import_module(f"toolwear.cli.{name}_command")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(words)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    try:
        arguments.run(arguments)
    except ToolwearError as error:
        print(error, file=sys.stderr)
        return 2
    except BrokenPipeError:
        sys.stdout = sys.stderr  # The reader has gone, and the flush at exit would fail too.
    except KeyboardInterrupt:
        return 130
    return 0
