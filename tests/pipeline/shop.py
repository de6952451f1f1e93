"""Small simulated datasets and workspaces, and the commands as a user runs them."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from ruamel.yaml import YAML

from tests.service.rig import DRILLING, drilled, until
from toolwear.datasets.dataset import Row, write_passes
from toolwear.passes import Pass
from toolwear.process import write_process
from toolwear.process_file import process_from
from toolwear.store import open_store, registry
from toolwear_training.pipeline import stages
from toolwear_training.pipeline.register import register_process

PROGRAMS = Path(sys.executable).parent
QUICK = {"served": ["age_only", "linear"], "candidates": [], "explained": None}
"""Params that train in a second or two."""
CALLERS_OWN = re.compile(r"(TOOLWEAR|PREFECT|DASK|GIT)_.*|DVC_(ROOT|STAGE)|.*_proxy", re.IGNORECASE)


def drill(name, life, seed, wear=float):
    """The rows of one simulated drill. `wear` turns the true wear into the reading."""
    holes = {number: drilled(number, life, seed) for number in range(1, life + 1)}
    return [
        Row(Pass(name, number, {"material": "steel"}, indicators), None, wear(round(wear_um, 1)), recorded=True)
        for number, (indicators, wear_um) in holes.items()
    ]


def drills(count=4, wear=float):
    return [row for seed in range(count) for row in drill(f"D{seed}", 10 + 3 * (seed % 4), seed, wear)]


def counted(name, life, judged="worn"):
    """The rows of an edge with no sensors, which is judged after its last pass."""
    return [
        Row(Pass(name, number), None, None, recorded=True, judged=judged if number == life else None)
        for number in range(1, life + 1)
    ]


def write_drilling(folder, rows, **rules):
    return write_dataset(folder, rows, **DRILLING | rules)


def write_dataset(folder, rows, **keys):
    folder.mkdir(parents=True, exist_ok=True)
    process = process_from(keys, "the test")
    write_process(folder / "process.yaml", process)
    write_passes(folder, process, rows)
    return folder


def as_under_cron(environment):
    """The Python environment is not activated, the shell is sh, and none of the caller's own settings count."""
    inherited = {name: value for name, value in os.environ.items() if not CALLERS_OWN.fullmatch(name)}
    git = {f"GIT_{who}_{what}": "test@example.org" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    return inherited | git | {"PATH": os.defpath, "SHELL": "/bin/sh", "GIT_CONFIG_GLOBAL": os.devnull} | environment


def run(workspace, program, *arguments, status=0, **environment):
    done = subprocess.run(
        [shutil.which(program, path=PROGRAMS) or shutil.which(program), *map(str, arguments)],
        cwd=workspace,
        env=as_under_cron(environment),
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr and "leaked" not in done.stderr, done.stderr
    return done


@contextmanager
def started(folder, program, *arguments, **environment):
    with (folder / f"{program}.log").open("a") as log:
        command, settings = [PROGRAMS / program, *arguments], {"PREFECT_HOME": str(folder / "prefect"), **environment}
        process = subprocess.Popen(command, cwd=folder, env=as_under_cron(settings), stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(120)
        process.kill()
        process.wait()


def ask(prefect, method, path, **options):
    """Prefect answers 404 until a deployment is there, and 503 while its database is busy."""

    def answered():
        reply = prefect.request(method, path, **options)
        return time.sleep(0.5) if reply.status_code in (404, 503) else reply.raise_for_status()

    return until(answered, path, 180).json()


def train_and_register(workspace, name):
    """In this process. Returns what serves, and why."""
    stages.fit(workspace, name)
    return register(workspace, name)


def register(workspace, name):
    stages.gate(workspace, name)
    with closing(open_store(workspace)) as store:
        return register_process(workspace, store, name).outcome


def commit(workspace):
    run(workspace, "git", "add", ".")
    run(workspace, "git", "commit", "-m", "Train")


def is_up_to_date(workspace):
    return json.loads(run(workspace, "dvc", "status", "--json").stdout) == {}


def repro(workspace, *arguments, **environment):
    """The processes whose `train` stage `dvc repro` ran, and what the stages said."""
    done = run(workspace, "dvc", "repro", *arguments, **environment)
    return set(re.findall(r"Running stage 'train@(.+)'", done.stdout)), done.stderr


def set_params(workspace, name, **own):
    params = YAML().load(workspace / "params.yaml")
    params["processes"][name] = own
    YAML().dump(params, workspace / "params.yaml")


def serving(workspace, name):
    with closing(open_store(workspace)) as store:
        return registry.serving_model(store, name)


def metrics(workspace, name):
    return json.loads((workspace / "reports" / name / "metrics.json").read_text())
