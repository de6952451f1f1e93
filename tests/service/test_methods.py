"""The published methods and short lives, through a real server. The tools are simulated."""

from tests.model.playing import milled
from tests.model.test_methods import explained
from tests.service import rig
from toolwear.cli import demo
from toolwear.models.model import open_model


def test_an_explanation_from_the_archive_is_the_one_from_the_signals_themselves(client, tool, milling_bundle):
    model, made = open_model(milling_bundle), milled()[:5]
    for each in made:
        fields = vars(each.pass_) | {"tool": tool, "explain": each is made[-1]}
        signals = dict(zip(model.process.channels, each.signals, strict=True))
        answer = client.send_pass("demo-milling", signals=signals, **fields)
    methods = answer["explain"]["methods"]
    assert methods == explained(model, made)
    assert (len(methods["classifiers"]), len(methods["forecast"]["signal"])) == (3, 400)


def test_short_lives_are_drift_long_after_their_passes_have_left_the_window(client, tool):
    def drill(*, life, holes):
        for number in range(1, holes + 1):
            indicators, _ = rig.drilled(number, life, 0)
            client.send_pass(
                "drilling", tool, number, machine=tool, settings={"material": "steel"}, indicators=indicators
            )
        client.change_tool("drilling", tool, "worn")
        return [each for each in client.drift("drilling", machine=tool)["features"] if each["channel"] == "life"]

    assert drill(life=20, holes=21) == drill(life=9, holes=22) == []
    (found,) = drill(life=9, holes=22)
    assert found["observed"] < 0.6 * found["expected"]


def test_the_demo_shows_the_network_the_classifiers_and_the_forecast(plain_client):
    answers = demo._play(plain_client, "demo-milling", {"samples": 4000, "passes": 10})
    heading, young, *_, worn = demo._methods_table(answers).splitlines()
    assert all(word in heading for word in ("RNN", "forest", "svm", "xgboost", "forecast"))
    assert ("severe" in young, "severe" in worn) == (False, True)
    assert int(young.split()[2]) < 200 < int(worn.split()[2])
