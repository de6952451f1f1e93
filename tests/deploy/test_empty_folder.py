"""From an empty folder to advice, and to a backup. CI also runs this where only serving is installed."""

from tests.service import rig
from toolwear import __version__


def test_the_server_makes_its_workspace_and_is_backed_up(tmp_path):
    plant = rig.Plant(tmp_path / "plant", {})
    (plant.folder / "params.yaml").unlink()
    with plant.serve() as server:
        assert server.http.put("/v1/processes/turning", json={"life_passes": 9}).status_code == 201
        given = server.http.post("/v1/passes", json={"process": "turning", "tool": "T1", "pass": 1}).json()
        assert (given["change_in_passes"], server.http.get("/").status_code) == (8, 200)
        assert plant.run("backup", tmp_path / "plant.zip").returncode == 0
    assert (plant.folder / "dvc.yaml").is_file()
    assert plant.run("--version").stdout == f"toolwear {__version__}\n"
