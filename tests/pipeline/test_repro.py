"""`dvc repro` as a user runs it, with real DVC, git and Prefect."""

import json
import os
import re
import shlex
import shutil

import pytest

from tests.pipeline.shop import (
    PROGRAMS,
    QUICK,
    ask,
    commit,
    drill,
    drills,
    is_up_to_date,
    metrics,
    repro,
    run,
    serving,
    set_params,
    train_and_register,
    write_drilling,
)
from tests.service.rig import Plant
from toolwear.client import Client
from toolwear.datasets.dataset import read_dataset, write_passes
from toolwear.datasets.simulator import simulate
from toolwear.store import registry
from toolwear_training.pipeline.template import TEMPLATE

pytestmark = pytest.mark.slow


def test_only_what_changed_runs_again(workspace, tmp_path, shared):
    home = tmp_path / "home"
    home.mkdir()
    (tmp_path / "day-one").mkdir()
    (tmp_path / "day-one/process.yaml").write_text("severe_above_um: 200\nchannels: [force]\n")
    shaft = simulate("demo-turning", tmp_path / "shaft", tools=2)
    for dataset in (tmp_path / "day-one", shaft, write_drilling(tmp_path / "007", drills())):
        run(workspace, "toolwear", "add", dataset, HOME=home)
    set_params(workspace, "007", **QUICK)

    assert repro(workspace, HOME=home)[0] == {"day-one", "shaft", "007"}
    assert not {".prefect", "bentoml", ".keras"} & {path.name for path in home.iterdir()}
    assert metrics(workspace, "day-one")["served"]["mae_um"] is None
    assert "and has 2" in serving(workspace, "shaft").bundle.needs[0]
    assert serving(workspace, "007").bundle.data_hash in (workspace / "data/007.dvc").read_text()
    shown = json.loads(run(workspace, "dvc", "metrics", "show", "--json").stdout)[""]["data"]
    assert shown["reports/007/summary.json"]["data"]["mae_um"] == metrics(workspace, "007")["served"]["mae_um"]
    assert max(map(len, run(workspace, "dvc", "metrics", "show").stdout.splitlines())) < 160
    run(workspace, "dvc", "plots", "show")
    page = (workspace / "dvc_plots/index.html").read_text()
    assert "007_held_out.svg" in page
    assert "https://" not in page
    assert is_up_to_date(workspace)

    set_params(workspace, "shaft", **QUICK)
    assert repro(workspace, "--dry")[0] == {"shaft"}
    simulate("demo-turning", shaft, tools=3)
    run(workspace, "toolwear", "add", shaft)
    trained, said = repro(workspace, "register@shaft", **shared)
    added, kept = (len(list(shaft.glob(f"signals/{tools}/*"))) for tools in ("T03", "T0[12]"))
    assert trained == {"shaft"}
    assert f"{added} passes computed, {kept} from the cache" in said
    assert serving(workspace, "shaft").bundle.tools == ("T01", "T02", "T03")


def test_a_retrained_model_comes_back_in_a_copy_and_in_a_fresh_clone(workspace, tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    run(workspace, "toolwear", "add", write_drilling(tmp_path / "holes", drills(2)))
    set_params(workspace, "holes", **QUICK)
    (tmp_path / "lathe").mkdir()
    (tmp_path / "lathe/process.yaml").write_text("life_passes: 120\n")
    run(workspace, "toolwear", "add", tmp_path / "lathe")
    with Plant(workspace, {}).serve() as server, Client(server.url) as client:
        for row in drill("lathe/T1", 15, 9):
            client.send_pass("holes", **vars(row.pass_))
            client.measure("holes", row.pass_.tool, row.wear_um)
        assert client.tools("holes")[0]["wear_um"] is None
        run(workspace, "toolwear", "retrain", "--process", "holes")
        model = serving(workspace, "holes")
        assert model.bundle.tools == ("D0", "D1", "lathe/T1#1")
        assert client.send_pass("holes", **vars(drill("next", 1, 10)[0].pass_))["model"] == model.version
    again = run(workspace, "toolwear", "retrain").stderr
    assert "0 rows added" in again
    assert "'train@holes' didn't change" in again

    run(workspace, "dvc", "remote", "add", "--default", "share", tmp_path / "share")
    run(workspace, "dvc", "push")
    commit(workspace)
    run(tmp_path, "git", "clone", workspace, "clone")
    shutil.copytree(workspace, tmp_path / "copy")
    shutil.rmtree(workspace)
    run(tmp_path / "clone", "dvc", "pull")
    assert serving(tmp_path / "copy", "holes").version == model.version
    for place in (tmp_path / "clone", tmp_path / "copy"):
        assert repro(place)[0] == set()
        assert serving(place, "holes").version == model.version
        assert run(place, "git", "status", "--porcelain").stdout == ""


def test_experiments_touch_nothing_that_serves_and_an_older_commit_says_what_does(workspace, tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    # A queued experiment runs in another folder, from which only a shared store can be reached.
    (tmp_path / "store").mkdir()
    store = {"TOOLWEAR_DATABASE_URL": f"sqlite:///{tmp_path}/store/db", "TOOLWEAR_ARCHIVE_URL": f"{tmp_path}/store"}

    def dvc(*arguments):
        # DVC's queue looks for `dvc` on PATH.
        return run(workspace, "dvc", *arguments, **store, PATH=f"{PROGRAMS}{os.pathsep}{os.defpath}")

    def registered():
        with Plant(workspace, {}, **store).store() as shared:
            return registry.versions(shared), registry.serving(shared, "pocket")

    run(workspace, "toolwear", "add", write_drilling(tmp_path / "pocket", drills(3)), **store)
    set_params(workspace, "pocket", served=["age_only"], candidates=[])
    dvc("repro")
    commit(workspace)
    before = registered()

    blocks = re.findall(r"```sh\n(.*?)```", (TEMPLATE / "docs/training.md").read_text(), re.DOTALL)
    (block,) = (each for each in blocks if "dvc exp run" in each)
    trying, showing, applying, serving_it = (shlex.split(line, comments=True)[1:] for line in block.splitlines())
    assert "The gate would say: Passed" in dvc(*trying).stderr
    dvc("exp", "run", "--queue", "--name", "queued", "-S", "processes.pocket.served=[linear]")
    dvc("exp", "run", "--run-all")
    shown = dvc(*showing).stdout
    assert "with-linear" in shown and "mae_um" in shown
    assert re.search(r"\[queued\].*False.*\['linear'\]", shown)
    dvc(*applying)
    assert registered() == before
    assert "serves. Passed the gate" in dvc(*serving_it).stderr
    commit(workspace)
    adopted = registered()
    assert adopted[1].version != before[1].version

    run(workspace, "git", "checkout", "HEAD~")
    assert f"{adopted[1].version} serves, and {before[1].version} is only registered" in dvc("repro").stderr
    assert run(workspace, "git", "status", "--porcelain").stdout == ""
    assert registered() == adopted

    # In the workspace itself, with a rule that only the next plain run may apply.
    write_drilling(workspace / "data/pocket", drills(3), life_passes=9)
    dvc("exp", "run")
    assert registered() == adopted
    dvc("repro")
    assert registered()[1].todays_process.life_passes == 9
    assert is_up_to_date(workspace)


def test_a_mistake_that_a_worker_finds_is_said_plainly(workspace, tmp_path, prefect, shared):
    run(workspace, "toolwear", "add", simulate("demo-turning", tmp_path / "shaft", tools=1))
    (workspace / "data/shaft/signals/T01/002.npy").write_bytes(b"")
    assert "002.npy" in run(workspace, "toolwear", "stage", "fit", "shaft", status=2, **shared).stderr
    failed = ask(prefect, "POST", "/flow_runs/filter", json={"flow_runs": {"state": {"type": {"any_": ["FAILED"]}}}})
    assert any("002.npy" in each["state"]["message"] for each in failed)


def test_real_tools_get_the_same_answers_from_the_server_as_offline(workspace, tmp_path, public_data, flows):
    dataset = tmp_path / "nasa-mill"
    dataset.mkdir()
    for path in (public_data / "nasa-mill").iterdir():
        (dataset / path.name).symlink_to(path)
    whole = read_dataset(dataset)
    (dataset / "passes.csv").unlink()
    # Two of these begin with a corrupt record, and one has a single pass.
    rows = [row for row in whole.rows if row.pass_.tool in ("case02", "case05", "case06", "case12")]
    write_passes(dataset, whole.process, rows)
    run(workspace, "toolwear", "add", dataset)
    set_params(workspace, "nasa-mill", **QUICK)
    train_and_register(workspace, "nasa-mill")
    assessed = run(workspace, "toolwear", "assess", dataset, "--process", "nasa-mill", "--json").stdout.splitlines()
    with Plant(workspace, {}).serve() as server:
        replayed = run(
            workspace, "toolwear", "replay", dataset, "--process", "nasa-mill", "--url", server.url, "--json"
        )
    assert len(assessed) == len(rows)
    assert list(map(json.loads, replayed.stdout.splitlines())) == list(map(json.loads, assessed))
    assert all(json.loads(line)["wear_um"] for line in assessed)
