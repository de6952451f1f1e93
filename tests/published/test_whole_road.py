"""The published models, pinned, through real commands and services. The tools are simulated."""

import json
import subprocess
import sys
import threading

import pandas as pd
import pytest

import toolwear
from tests.service.rig import Plant
from toolwear.assessment.graph import Graph, local_graph, observe, with_forecast
from toolwear.datasets.simulator import simulate, simulate_tool
from toolwear.events import Observation
from toolwear.models.bundle import pack
from toolwear.models.model import open_model
from toolwear.models.steps import Recording
from toolwear_training.pipeline.loading import load_lives
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset
from toolwear_training.pipeline.template import create_workspace
from toolwear_training.pipeline.workspace import list_process
from toolwear_training.scoring.nested import train

pytestmark = pytest.mark.slow


def milling(folder, **options):
    return simulate("demo-milling", folder, passes=4, samples=3000, **options)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    pins = {"served": ["rnn_published", "forest_scattering"], "forecaster": "cnn", "forecast_weight": 1}
    params = apply_preset(params_for(None, "any") | pins | {"preset": "published", "candidates": [], "explained": None})
    # The published shapes, trained briefly.
    params["members"]["rnn_published"]["cycles"] = 1000
    for forest in ("forest_scattering", "forest_window"):
        params["members"][forest] |= {"trees": 100, "folds": 1}
    params["forecasters"]["cnn"] |= {"windows": 32, "epochs": 1}
    old = milling(tmp_path_factory.mktemp("tools") / "old", tools=3)
    return train("milling", *load_lives([old], params["features"]), params).bundle


def test_the_cnn_forecasts_beside_the_featurizer_what_it_would_after_it(bundle):
    model, made = open_model(pack(bundle)), next(iter(simulate_tool("demo-milling", 4, passes=4, samples=3000)))
    graph, both_begun = local_graph(model), threading.Barrier(2, timeout=60)

    def featurize(request):
        if isinstance(request, Recording):
            both_begun.wait()
        return graph.featurize(request)

    def forecast(tail):
        both_begun.wait()
        return graph.forecast(tail)

    found = graph.featurize(Recording(made.pass_, made.signals, bundle.recipe))
    in_turn = with_forecast(graph, model, Observation(made.pass_, found.values, found.faults), found.excerpt)
    assert observe(Graph(featurize, forecast, graph.classify), model, made.pass_, made.signals) == in_turn


def test_the_published_models_answer_through_split_services_as_they_do_offline(bundle, tmp_path):
    assert "scattering_whole" in bundle.recipe
    assert bundle.estimator.lookahead.forecaster.arrays["kernel_1"].shape == (130 * 256, 480)

    new, plant = milling(tmp_path / "new", tools=1, first_tool=4), Plant(tmp_path / "plant", {"milling": pack(bundle)})
    with plant.serve("--split") as server:
        replayed = plant.run("replay", new, "--process", "milling", "--url", server.url, "--json")
    served = [json.loads(line) for line in replayed.stdout.splitlines()]
    offline = list(toolwear.load(plant.folder, "milling").assess(new))
    assert served[-1]["wear_um"]["estimate"] > served[0]["wear_um"]["estimate"]
    for key in ("wear_um", "next_pass", "action"):
        assert [each[key] for each in served] == [each[key] for each in offline]


def test_a_study_runs_as_a_flow_and_leaves_a_table_and_a_plot(tmp_path):
    create_workspace(tmp_path)
    list_process(tmp_path, "milling")
    milling(tmp_path / "data" / "milling", tools=4)
    command = [sys.executable, "-m", "toolwear", "study", "classifiers", "--process", "milling"]
    done = subprocess.run(
        [*command, "--budget-minutes", "0.01"], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert done.stderr.startswith("At the published size")
    assert "severe_f1" in done.stdout
    table = pd.read_csv(tmp_path / "reports/milling/studies/classifiers.csv")
    assert table.groupby("split").size().to_dict() == {"held-out tools": 9 * 3 + 1, "random passes": 9 * 3}
    assert (tmp_path / "reports/milling/studies/classifiers.png").read_bytes().startswith(b"\x89PNG")
