import shutil

import numpy as np
import pytest
from scmrepo.git import Git

from tests.pipeline.shop import drills, run, set_params, write_drilling
from tests.service.rig import Plant, until
from toolwear.cli.main import main
from toolwear.client import Client
from toolwear.datasets.simulator import simulate
from toolwear.errors import ToolwearError
from toolwear_training.pipeline.params import params_for, read_params
from toolwear_training.pipeline.template import TEMPLATE, create_workspace


@pytest.fixture
def refusal(workspace, monkeypatch, capsys):
    """What a command says, which must be refused and leave the workspace as it was."""
    monkeypatch.chdir(workspace)

    def said(*arguments):
        before = files_of(workspace)
        assert main([*map(str, arguments)]) == 2
        assert files_of(workspace) == before
        return capsys.readouterr().err

    return said


def files_of(folder):
    files = [path for path in folder.rglob("*") if path.is_file() and ".toolwear" not in path.parts]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_init_gives_the_repositorys_own_stages_and_defaults_with_no_process(workspace):
    assert (workspace / "dvc.yaml").read_bytes() == (TEMPLATE / "dvc.yaml").read_bytes()
    assert read_params(workspace) == read_params(TEMPLATE) | {"processes": {}, "simulated": {}}
    assert run(workspace, "dvc", "config", "core.analytics").stdout.strip() == "false"
    assert (workspace / ".git" / "HEAD").is_file()


@pytest.mark.parametrize("shell", ["", "/bin/bash"])
def test_dvc_finds_the_toolwear_beside_it_when_called_by_its_path(workspace, shell):
    run(workspace, "dvc", "repro", "prepare", SHELL=shell)
    assert (workspace / ".toolwear/stages/prepared").is_file()


def test_init_replaces_nothing(workspace, refusal):
    assert "already has dvc.yaml" in refusal("init", ".")
    assert "can't be made" in refusal("init", "params.yaml")


def test_add_copies_what_training_reads_and_updates_it(workspace, tmp_path):
    dataset = simulate("demo-turning", tmp_path / "shaft", tools=2)
    (dataset / "video.mp4").write_bytes(b"large")
    run(workspace, "toolwear", "add", f"{dataset}/")
    assert files_of(workspace / "data/shaft") == {k: v for k, v in files_of(dataset).items() if k != "video.mp4"}
    pointer = (workspace / "data/shaft.dvc").read_text()

    set_params(workspace, "shaft", candidates=[])
    shutil.rmtree(dataset)
    run(workspace, "toolwear", "add", simulate("demo-turning", dataset, tools=1))
    assert files_of(workspace / "data/shaft") == files_of(dataset)
    assert (workspace / "data/shaft.dvc").read_text() != pointer
    assert params_for(workspace, "shaft")["candidates"] == []


def test_one_line_gives_advice_at_once_until_the_process_is_removed(workspace, tmp_path):
    (tmp_path / "new").mkdir()
    (tmp_path / "new/process.yaml").write_text("life_passes: 3\n")
    run(workspace, "toolwear", "add", tmp_path / "new")
    with Plant(workspace, {}).serve() as server, Client(server.url) as client:
        answers = [client.send_pass("new", "T1", id=f"part-{part}") for part in range(3)]
        assert [(each["basis"], each["change_in_passes"]) for each in answers] == [("fixed_life", n) for n in (2, 1, 0)]
        assert answers[-1]["action"] == "change_now"

        run(workspace, "toolwear", "remove", "new")
        assert read_params(workspace)["processes"] == {}
        until(lambda: client.processes() == client.tools() == [], "the server to follow")
        with pytest.raises(ToolwearError, match="was removed"):
            client.send_pass("new", "T1", id="part-3")

        (workspace / "data/new/process.yaml").write_text("life_passes: 9\n")
        run(workspace, "toolwear", "add", "data/new")
        answer = client.send_pass("new", "T1", id="part-3")
        assert (answer["pass"], answer["change_in_passes"]) == (4, 5)


def test_a_restored_store_stays_out_of_git(workspace):
    (workspace / ".toolwear").mkdir()
    (workspace / ".toolwear/toolwear.db").touch()
    with Git(str(workspace)) as git:
        assert git.is_ignored(str(workspace / ".toolwear/toolwear.db"))


def test_a_missing_file_channel_or_setting_is_named_with_its_remedy(tmp_path, refusal):
    dataset = simulate("demo-milling", tmp_path / "pocket", tools=1, passes=4, samples=2000)
    (dataset / "signals/T01/001.npy").unlink()
    np.savez(dataset / "signals/T01/002.npz", bending_x=np.arange(2000.0) % 7, torque=np.arange(2000.0) % 5)
    table = (dataset / "passes.csv").read_text().replace("002.npy", "002.npz")
    (dataset / "passes.csv").write_text(table.replace("rake_deg", "angle"))
    setting, file, channel, _ = refusal("add", dataset).splitlines()
    assert "rake_deg" in setting
    assert "001.npy does not exist. Correct the path" in file
    assert "002.npz" in channel
    assert "bending_y" in channel


@pytest.mark.parametrize(
    ("name", "said"),
    [("../up", "--name up"), ("a b;c", "--name a-b-c"), ("a.served", "--name a-served"), ("Holes", "only in case")],
)
def test_a_name_that_would_not_work_is_refused(workspace, tmp_path, refusal, name, said):
    set_params(workspace, "holes")
    assert said in refusal("add", write_drilling(tmp_path / "any", drills()), "--name", name)


def test_add_never_replaces_a_folder_that_dvc_does_not_keep(workspace, tmp_path, refusal):
    write_drilling(workspace / "data/holes", drills(1))
    assert "would be lost" in refusal("add", write_drilling(tmp_path / "holes", drills()))


def test_add_never_replaces_a_simulated_process(tmp_path):
    create_workspace(tmp_path / "demo", simulated=True)
    dataset = write_drilling(tmp_path / "demo-milling", drills())
    assert "is a simulated process" in run(tmp_path / "demo", "toolwear", "add", dataset, status=2).stderr


def test_an_unknown_process_or_a_folder_that_is_no_workspace_is_named(tmp_path, refusal, monkeypatch):
    assert "no process 'holes'" in refusal("retrain", "--process", "holes")
    assert "no process 'holes'" in refusal("remove", "holes")
    assert "needs a Prefect server" in refusal("retrain", "--watch")
    monkeypatch.chdir(tmp_path)
    assert "toolwear init" in refusal("add", ".")
