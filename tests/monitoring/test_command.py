import json

import pytest

from tests.monitoring.plant import cuts, write_dataset
from tests.service import rig


@pytest.fixture
def plant(tmp_path, facing_bundle):
    return rig.Plant(tmp_path / "workspace", {"facing": facing_bundle})


def dataset(folder, *force_gains):
    return write_dataset(folder, [cuts(seed, gains=(gain, 1)) for seed, gain in enumerate(force_gains, 100)])


def test_it_names_what_moved_and_writes_the_report(plant, tmp_path):
    done = plant.run("drift", dataset(tmp_path, 1, 1.5, 1.5), "--process", "facing", "--html", "report.html")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("drifting")
    assert "The mean of force is up" in done.stdout
    assert "force: mean" in (plant.folder / "report.html").read_text(encoding="utf-8")


def test_drift_that_has_ended_is_an_episode(plant, tmp_path):
    result = json.loads(plant.run("drift", dataset(tmp_path, 1, 2, 2, 1, 1), "--process", "facing", "--json").stdout)
    (episode,) = result["episodes"]
    assert (result["status"], episode["channels"], episode["last"][0]) == ("stable", ["force"], "T102")


def test_an_unknown_process_is_the_users_mistake(plant, tmp_path):
    done = plant.run("drift", tmp_path, "--process", "turning")
    assert (done.returncode, "facing" in done.stderr, "Traceback" in done.stderr) == (2, True, False)
