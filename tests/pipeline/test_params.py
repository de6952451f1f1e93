import pytest
from ruamel.yaml import YAML

from tests.pipeline.shop import set_params
from toolwear.errors import InputError
from toolwear_training.pipeline.params import params_for, read_params
from toolwear_training.pipeline.template import TEMPLATE
from toolwear_training.pipeline.workspace import list_process, unlist_process


def test_dvc_watches_every_param():
    stages = YAML(typ="safe").load(TEMPLATE / "dvc.yaml")["stages"]
    watched = {name for stage in ("train", "report") for name in stages[stage]["do"]["params"]}
    assert watched == {"processes.${key}", *params_for(None, "any")}


def test_a_process_overrides_mappings_key_by_key_and_lists_whole(workspace):
    set_params(workspace, "own", served=["linear"], members={"rnn": {"cell": "gru"}})
    set_params(workspace, "plain")
    own, defaults = params_for(workspace, "own"), params_for(None, "own")
    assert own["served"] == ["linear"]
    assert own["members"] == defaults["members"] | {"rnn": defaults["members"]["rnn"] | {"cell": "gru"}}
    assert params_for(workspace, "plain") == defaults


def test_an_unknown_key_or_process_names_the_right_one(workspace):
    set_params(workspace, "pocket", candidate=[])
    with pytest.raises(InputError, match=r"processes\.pocket .* Did you mean 'candidates'"):
        params_for(workspace, "pocket")
    with pytest.raises(InputError, match=r"lists: pocket\. Add it with `toolwear add"):
        params_for(workspace, "socket")


@pytest.mark.parametrize(("text", "said"), [("processes: [", "not valid YAML"), ("served: []", "needs `processes`")])
def test_a_broken_params_file_is_named(workspace, text, said):
    (workspace / "params.yaml").write_text(text)
    with pytest.raises(InputError, match=said):
        read_params(workspace)


def test_names_that_look_like_other_yaml_stay_text_and_comments_stay(workspace):
    comments = [line for line in (workspace / "params.yaml").read_text().splitlines() if line.startswith("#")]
    names = ["007", "no", "1e3", "null", "2027-01-01", "Fräsen"]
    for name in names * 2:
        list_process(workspace, name)
    assert sorted(read_params(workspace)["processes"]) == sorted(names)
    assert set(comments) <= set((workspace / "params.yaml").read_text().splitlines())
    for name in names:
        unlist_process(workspace, name)
    assert read_params(workspace)["processes"] == {}
    assert set(comments) <= set((workspace / "params.yaml").read_text().splitlines())
