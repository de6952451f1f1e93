import dataclasses
import json
import threading
from types import SimpleNamespace

import pytest

from tests.service import rig
from tests.service.calls import essence, folded, hole, post
from toolwear.assessment.graph import local_graph
from toolwear.errors import BundleError, InputError
from toolwear.models.bundle import pack, unpack
from toolwear.passes import Pass
from toolwear.store import edges, log, registry, rules
from toolwear.store.log import revise
from toolwear.store.placing import Arrival
from toolwear_services.assessors import Assessor
from toolwear_services.carry_over import CarryOver
from toolwear_services.intake import take_pass
from toolwear_services.ledger import Author, Ledger


def bundle_file(plant, version):
    (file,) = plant.folder.glob(f".toolwear/archive/models/*-{version.partition(':')[2]}.zip")
    return file


def test_the_registry_remembers_a_rollback(new_plant, drilling_bundle, other_drilling_bundle):
    with new_plant().store() as store:
        first = registry.serving(store, "drilling").version
        with pytest.raises(InputError, match="No model served"):
            registry.rollback(store, "drilling")
        second = registry.register(store, "drilling", other_drilling_bundle, serve=True, verdict="Better.")
        assert registry.serving(store, "drilling").version == second
        assert registry.rollback(store, "drilling") == first
        registry.register(store, "drilling", other_drilling_bundle, serve=True)
        listed = [(each.version, each.serving, each.verdict) for each in registry.versions(store, "drilling")]
        assert listed == [(first, True, ""), (second, False, "Better.")]


def test_models_and_rules_change_under_a_running_tool(new_plant, drilling_bundle, other_drilling_bundle):
    plant = new_plant()
    second = plant.register("drilling", other_drilling_bundle)
    with plant.serve() as server, plant.store() as store:

        def now():
            return essence(server.http.get("/v1/tools").json()["items"][0])

        given = [post(server, hole("D1", number)) for number in range(1, 9)]
        assert plant.run("models", "promote", second).returncode == 0
        assert now() == folded(other_drilling_bundle, range(1, 9))
        assert essence(post(server, hole("D1", 9))) == folded(other_drilling_bundle, range(1, 10))
        assert post(server, hole("D1", 8), 200) == given[-1]

        assert plant.run("models", "rollback", "--process", "drilling").returncode == 0
        assert essence(post(server, hole("D1", 10))) == folded(drilling_bundle, range(1, 11))

        strict = dataclasses.replace(unpack(drilling_bundle).process, severe_above_um=110)
        rules.apply_file(store, "drilling", strict)
        assert now() == folded(drilling_bundle, range(1, 11), process=strict)
        assert now()["action"] == "change_now"


@pytest.mark.parametrize("limit_um", [200, 400])
def test_new_rules_show_at_once_and_end_as_a_new_fold_would(plain_server, drilling_bundle, limit_um):
    name, bundle = f"ruled-{limit_um}", unpack(drilling_bundle)
    plain_server.plant.register(name, renamed := pack(dataclasses.replace(bundle, name=name)))
    lengths, process = (2, 8, 12, 14, 16, 19), dataclasses.replace(bundle.process, severe_above_um=limit_um)
    for length in lengths:
        for number in range(1, length + 1):
            post(plain_server, hole(f"{length:02}", number, process=name))
    expected = [folded(renamed, range(1, length + 1), process=process) for length in lengths]

    with plain_server.plant.store() as store:

        def labels():
            with store.database.reading() as connection:
                return edges.assessors_in_use(connection, name)[name]

        rules.apply_file(store, name, process)
        rig.until(lambda: labels() == {registry.serving(store, name).label}, "every edge to be folded anew")
    assert [essence(each) for each in plain_server.http.get(f"/v1/tools?process={name}").json()["items"]] == expected


def with_limit(store, limit_um):
    """Changes the limit of `drilling`, and returns what assesses under it."""
    rules.change(store, "drilling", {"severe_above_um": limit_um})
    edition = registry.serving(store, "drilling")
    model = registry.load_model(store.archive, edition)
    return Assessor(edition.label, model, local_graph(model))


def drill(ledger, by, tool, numbers):
    for number in numbers:
        indicators = {name: float(value) for name, value in rig.drilled(number)[0].items()}
        pass_ = Pass(tool, number, settings={"material": "steel"}, indicators=indicators)
        take_pass(ledger, by, Arrival("drilling", pass_, None, None), None, Author())


def test_carry_over_leaves_an_edge_that_a_call_has_assessed_under_newer_rules(tmp_path, drilling_bundle):
    with rig.Plant(tmp_path, {"drilling": drilling_bundle}).store() as store:
        drill(ledger := Ledger(store), with_limit(store, 400), "D1", range(1, 8))
        carry_over, assessors = CarryOver(ledger, None, threading.Event()), {"drilling": with_limit(store, 410)}
        (planned,) = carry_over._due(assessors)
        drill(ledger, with_limit(store, 110), "D1", [8, 9, 10])
        carry_over._reassess(assessors, [planned], is_whole_fold=True)
        with store.database.reading() as connection:
            assert edges.find(connection, "drilling", "D1", 1).action == "change_now"


def test_carry_over_takes_back_held_advice_only_after_all_other_edges_are_done(tmp_path, drilling_bundle, monkeypatch):
    with rig.Plant(tmp_path, {"drilling": drilling_bundle}).store() as store:
        drill(ledger := Ledger(store), strict := with_limit(store, 110), "stopped", range(1, 11))
        drill(ledger, strict, "young", [1])
        lenient, saved = with_limit(store, 400), []
        monkeypatch.setattr(
            log, "revise", lambda *given, **named: saved.append(given[1].name) or revise(*given, **named)
        )
        CarryOver(ledger, SimpleNamespace(of=lambda _: lenient), threading.Event()).finish()
        assert saved == ["young", "stopped"]
        with store.database.reading() as connection:
            assert edges.find(connection, "drilling", "stopped", 1).action == "continue"


def test_a_running_tool_carries_over_to_a_model_that_reads_more(plain_server, drilling_bundle, tool):
    trained = dataclasses.replace(unpack(drilling_bundle), name="growing")
    bare = dataclasses.replace(trained.process, settings=(), indicators=("spindle_load",))
    plain_server.plant.register("growing", pack(dataclasses.replace(trained, process=bare, estimator=None)))
    for number in range(1, 5):
        indicators = {"spindle_load": rig.drilled(number)[0]["spindle_load"]}
        post(plain_server, hole(tool, number, process="growing", settings={}, indicators=indicators))
    plain_server.plant.register("growing", pack(trained), serve=True)
    assert plain_server.http.get("/v1/tools?process=growing").json()["items"][0]["wear_um"]
    assert post(plain_server, hole(tool, 5, process="growing"))["wear_um"]["estimate"] == pytest.approx(80, abs=30)


def test_a_damaged_bundle_is_refused_while_the_old_one_serves_on(plain_server, drilling_bundle, tool):
    plant, named = plain_server.plant, dataclasses.replace(unpack(drilling_bundle), name="fragile")
    first = plant.register("fragile", pack(named))
    newer = pack(dataclasses.replace(named, data_hash="more data"))
    second = plant.register("fragile", newer)
    bundle_file(plant, second).write_bytes(newer[:-100])
    refused = plant.run("models", "promote", second)
    assert refused.returncode == 2 and second in refused.stderr
    assert post(plain_server, hole(tool, 1, process="fragile"))["model"] == first

    # Registering again mends the file. Damage after the promotion is then the gateway's to find.
    plant.register("fragile", newer)
    with plant.store() as store:
        third = registry.register(store, "fragile", pack(dataclasses.replace(named, data_hash="yet more")))
        bundle_file(plant, third).write_bytes(newer)
        with pytest.raises(BundleError, match="has changed"):
            registry.promote(store, third)
        with store.database.writing() as connection:
            registry._serve(connection, "fragile", third)
    assert post(plain_server, hole(tool, 2, process="fragile"))["model"] == first
    assert any(line["level"] == "error" and line.get("model") == third for line in plain_server.log())
    (listed,) = [each for each in plain_server.http.get("/v1/processes").json()["items"] if each["model"] == first]
    assert third in listed["why"] and third in listed["needs"][0]


def test_models_list(plain_server):
    rows = [json.loads(line) for line in plain_server.plant.run("models", "list", "--json").stdout.splitlines()]
    (drilling,) = [row for row in rows if row["process"] == "drilling"]
    assert (drilling["serving"], drilling["tools"]) == (True, 4)
    assert drilling["version"] in plain_server.plant.run("models").stdout
    unknown = plain_server.plant.run("models", "promote", "drilling:0000")
    assert unknown.returncode == 2 and "models list" in unknown.stderr
