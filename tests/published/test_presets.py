import pytest

from toolwear.errors import InputError
from toolwear_training.fitting import forecaster as forecasters
from toolwear_training.fitting.estimator import fit_member
from toolwear_training.fitting.options import checked
from toolwear_training.pipeline.params import params_for
from toolwear_training.pipeline.presets import apply_preset


def applied(**changes):
    return apply_preset(params_for(None, "any") | changes)


def test_the_published_preset_has_the_papers_sizes_and_leaves_the_pins_alone():
    params = applied(preset="published", served="svm_cwt")
    forest, cnn = params["members"]["forest_scattering"], params["forecasters"]["cnn"]
    assert (forest["trees"], forest["features"], forest["settings"]) == (2000, "scattering_whole", False)
    assert (cnn["units"], cnn["rate"], cnn["epochs"]) == ([256, 480, 448], 1e-5, 100)
    assert params["served"] == ["svm_cwt"]


def test_only_the_sets_that_a_member_in_use_reads_are_added():
    plain = set(applied(candidates=[], explained=None, served=["kernel"])["features"])
    assert not plain & {"cwt", "scattering"}
    assert set(applied(candidates=[], explained=None, served=["forest_cwt"])["features"]) - plain == {"cwt"}


def test_the_forecasts_classifier_follows_the_forecasters_window():
    params = applied(forecaster="gru_forecast", candidates=[])
    assert params["members"][params["forecast_classifier"]]["features"] == "window_100"
    assert "window_100" in params["features"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"preset": "publised"}, "Did you mean 'published'"),
        ({"served": ["forest_scatering"]}, "Did you mean 'forest_scattering'"),
        ({"candidates": ["svm_cvt"]}, "Did you mean 'svm_cwt'"),
        ({"forecaster": "cn"}, "Did you mean 'cnn'"),
        ({"members": {"kernel": {"method": "kernel", "odds": 0}}}, "odds is 0"),
        ({"explained": {"classifier": ["svm"]}}, "It takes: rnn, classifiers"),
        ({"explained": {"classifiers": ["smv"]}}, "Did you mean 'svm'"),
        ({"explained": {"rnn": "forest"}}, "a member of the method recurrent"),
        ({"explained": {"forecaster": "gru_forecast", "forecast_classifier": "svm_window"}}, "need window_100"),
        ({"served": []}, "`served` is empty"),
        ({"forecast_weight": 2}, "from 0 to 1"),
        ({"members": {"rnn": "recurrent"}}, "members.rnn must be a mapping"),
    ],
)
def test_a_mistake_is_named_before_any_work(changes, message):
    with pytest.raises(InputError, match=message):
        applied(**changes)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"tres": 5}, "unknown field `tres`.*trees"), ({"trees": 0}, ">= 1"), ({"search": {"trees": ["many"]}}, "`int`")],
)
def test_a_bad_option_of_a_classifier_names_itself(make_table, options, message):
    member = {"method": "classifier", "algorithm": "forest", "features": "statistics", **options}
    with pytest.raises(InputError, match=message):
        fit_member("forest", member, make_table())


@pytest.mark.parametrize("preset", [None, "published", "searched"])
def test_every_forecaster_of_every_preset_has_valid_options(preset):
    for name, options in applied(preset=preset)["forecasters"].items():
        assert checked(forecasters.fit, options, name)["network"] in forecasters.NETWORKS


@pytest.mark.parametrize("name", ["forest_statistics", "svm_statistics", "xgboost_statistics"])
def test_the_searched_preset_trains(make_table, name):
    member = fit_member(name, applied(preset="searched")["members"][name], make_table(tools=2))
    assert member.columns[member.arrays["importance"].argmax()] == "raw:statistics/x/mean"
