"""The released layouts. Each was trained and served on simulated drills by its version, and edited by its user."""

import shutil
import zipfile
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.pipeline.shop import drill, is_up_to_date, metrics, repro, run, serving, set_params
from tests.service.rig import Plant
from toolwear.client import Client
from toolwear.models.bundle import unpack
from toolwear_training.pipeline import stages, upgrade
from toolwear_training.pipeline.params import read_params
from toolwear_training.pipeline.template import TEMPLATE
from toolwear_training.pipeline.upgrade import upgrade_workspace

STORED_VERSIONS = {1: "holes:dbd7336664", 2: "holes:9672e56429"}


@pytest.fixture(params=[1, 2])
def layout(request):
    return request.param


@pytest.fixture
def old(tmp_path, layout):
    with zipfile.ZipFile(Path(__file__).with_name("fixtures") / f"simulated-workspace-{layout}.zip") as stored:
        stored.extractall(tmp_path / "old")
    return tmp_path / "old"


def stages_of(folder):
    return YAML(typ="safe").load(folder / "dvc.yaml")["stages"]


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_gets_todays_stages_and_params_and_keeps_its_own(old):
    own_stage = stages_of(old)["publish"]
    head, train, rest = (old / "dvc.yaml").read_text().partition("\n  train:\n")
    (old / "dvc.yaml").write_text(head + train + rest.replace("deps:\n", "deps:\n        - notes.txt\n", 1))
    upgrade_workspace(old)

    todays = stages_of(TEMPLATE) | {"publish": own_stage}
    todays["train"]["do"]["deps"].append("notes.txt")
    assert list(stages_of(old).items()) == list(todays.items())
    params = read_params(TEMPLATE) | {"simulated": {}}
    params["processes"] = {"holes": {"served": ["age_only", "linear"], "candidates": []}}
    params["members"]["rnn"]["cell"] = "gru"
    assert read_params(old) == params
    assert "# Quick, for the night shift." in (old / "params.yaml").read_text()

    upgrade_workspace(old)
    assert (old / ".dvc/stage.sh").read_bytes() == (TEMPLATE / ".dvc/stage.sh").read_bytes()
    upgraded = files_of(old)
    upgrade_workspace(old)
    assert files_of(old) == upgraded


def test_stages_that_were_only_added_to_keep_every_comment(old):
    upgrade_workspace(old)
    todays, _, own = (old / "dvc.yaml").read_text().partition("\n  # Our own stage.\n")
    assert todays == (TEMPLATE / "dvc.yaml").read_text()
    assert own.startswith("  publish:")


def test_later_defaults_arrive_wherever_the_user_has_changed_nothing(workspace, tmp_path, monkeypatch):
    later = tmp_path / "later"
    shutil.copytree(workspace, later)
    monkeypatch.setattr(upgrade, "TEMPLATE", later)
    shared = "processes: {}\nsearch: {a: &same {folds: 5}, b: *same}\n"
    (workspace / ".dvc/defaults/params.yaml").write_text(
        shared + "served: [a]\nfeatures: [x]\nmembers: {a: {C: 1, trees: 9}, gone: {C: 1}, used: {C: 1}, off: {C: 1}}\n"
    )
    (workspace / "params.yaml").write_text(
        shared + "served: [used]\nfeatures: [x]\nmembers: {a: {C: 2, trees: 9}, gone: {C: 1}, used: {C: 1}}\n"
    )
    (later / "params.yaml").write_text(
        "processes: {demo: {}}\nsearch: {a: {folds: 3}, b: {folds: 5}}\n"
        "served: [a, new]\nfeatures: [x, y]\nmembers: {a: {C: 3, trees: 99}, new: {C: 1}, off: {C: 2}}\n"
    )
    upgrade_workspace(workspace)
    assert read_params(workspace) == {
        "processes": {},
        "search": {"a": {"folds": 3}, "b": {"folds": 5}},
        "served": ["used"],
        "features": ["x", "y"],
        "members": {"a": {"C": 2, "trees": 99}, "used": {"C": 1}, "new": {"C": 1}},
    }


@pytest.mark.slow
@pytest.mark.parametrize("layout", [1])
def test_the_members_that_the_first_layout_served_still_train_by_their_names(old, flows):
    names = ["age_only", "mixed", "kernel", "trees", "inverse_3", "inverse_6", "inverse_12", "rnn", "svm_rise"]
    set_params(old, "holes", served=names, candidates=[])
    upgrade_workspace(old)
    stages.fit(old, "holes")
    assert unpack((old / "models/holes.zip").read_bytes()).params["served"] == names


@pytest.mark.slow
def test_it_opens_whole_serves_on_and_retrains(old, layout):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    run(old, "git", "init")
    with Plant(old, {}).serve() as server, Client(server.url) as client:
        assert len(client.passes("holes", "mill/T1", edge=1)) == 12
        row = drill("mill/T1", 12, 21)[4]
        answer = client.send_pass("holes", **vars(row.pass_))
    assert (answer["model"], answer["edge"], answer["basis"]) == (STORED_VERSIONS[layout], 2, "wear")
    assert answer["wear_um"]["low"] < row.wear_um < answer["wear_um"]["high"]

    if layout == 1:
        shutil.rmtree(old / "data/holes.served")  # It is empty, so a clone lacks it.
    # This DVC has read the old dvc.yaml by the time that it is upgraded.
    assert "dvc.yaml now has this toolwear's defaults" in repro(old)[1]
    run(old, "toolwear", "retrain")
    assert is_up_to_date(old)
    assert metrics(old, "holes")["tools"] == 4
    assert serving(old, "holes").bundle.tools == ("D0", "D1", "D2", "mill/T1#1")
    assert STORED_VERSIONS[layout] in run(old, "toolwear", "models").stdout
    assert (old / "latest.html").read_bytes() == (old / "reports/holes/report.html").read_bytes()
