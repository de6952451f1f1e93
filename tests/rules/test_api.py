"""Rules and models over HTTP."""

import jsonschema_rs
import pytest

from tests.rules.calls import ADMIN_KEY, KEY, cut, rules_of
from tests.service import rig
from tests.service.calls import kind_of
from toolwear_services.http.guard import fingerprint


def test_a_process_is_made_changed_and_replaced_with_a_history(shop, name):
    process, path = f"{name}/Ø8 50%", f"/v1/processes/{name}/Ø8 50%25"
    made = shop.http.put(path, json={"life_passes": 20, "operations": {"O1": {"life_s": 900}}, "by": "Ana"})
    assert (made.status_code, made.json()["proposal"]) == (201, None)
    assert made.json() == shop.client.process(process) in shop.client.processes()
    assert cut(shop, name, process, 5)["change_in_passes"] == 15

    shop.client.change_rules(process, {"life_passes": 5, "operations": {"O2": {"life_passes": 3}}}, by="Ben")
    assert [now["action"] for now in shop.client.tools(process)] == ["change_now"]
    shop.client.change_rules(process, {"operations": {"O1": None}})
    assert rules_of(shop, process) == {"life_passes": 5, "operations": {"O2": {"life_passes": 3}}}
    assert shop.http.put(path, json=shop.client.process(process)["rules"]).status_code == 200
    shop.client.set_rules(process, {"life_s": 600})
    assert rules_of(shop, process) == {"life_s": 600}

    history = shop.http.get("/v1/rule-changes", params={"process": process}).json()
    assert [each["by"] for each in history["items"]] == ["Ana", "Ben", None, None]
    assert {each["key"] for each in history["items"]} == {fingerprint(ADMIN_KEY)}
    assert history["items"][1]["before"] == {"life_passes": 20, "operations": {"O2": None}}
    assert history["items"][1]["after"] == {"life_passes": 5, "operations": {"O2": {"life_passes": 3}}}
    components = shop.http.get("/v1/openapi.json").json()["components"]
    for schema, reply in (("RuleChanges", history), ("ProcessItem", made.json())):
        jsonschema_rs.validate({"$ref": f"#/components/schemas/{schema}", "components": components}, reply)


def test_a_bad_rule_names_its_field_and_only_put_makes_a_process(shop, name):
    refused = shop.http.put(f"/v1/processes/{name}", json={"risk": 20})
    assert (kind_of(refused), refused.json()["field"]) == ("invalid", "risk")
    assert kind_of(shop.http.patch(f"/v1/processes/{name}", json={"life_passes": 3})) == "unknown-process"
    assert kind_of(shop.http.get(f"/v1/processes/{name}")) == "unknown-process"


def test_a_model_is_promoted_and_rolled_back_once(shop, name):
    first = shop.client.set_rules(name, {"life_passes": 9})["model"]
    second = shop.plant.register(name, rig.counted_bundle(name, life_passes=1))
    promoted = shop.http.post("/v1/promotions", json={"model": second, "by": "Ana"}).json()
    assert (promoted["model"], promoted["life_passes"]) == (second, 9)
    listed = shop.http.get("/v1/models", params={"process": name}).json()["items"]
    assert [(each["model"], each["serving"]) for each in listed] == [(first, False), (second, True)]

    assert shop.http.delete("/v1/promotions", params={"model": second}).json()["model"] == first
    assert kind_of(shop.http.delete("/v1/promotions", params={"model": second})) == "conflict"
    history = shop.http.get("/v1/rule-changes", params={"process": name}).json()["items"]
    assert [(each["by"], each["model"]) for each in history[1:]] == [("Ana", second), (None, first)]


@pytest.mark.parametrize(
    "call",
    [
        *("PUT /v1/processes/p", "PATCH /v1/processes/p", "PUT /v1/tool-list", "POST /v1/past-lives"),
        *("POST /v1/promotions", "DELETE /v1/promotions?model=p:1"),
        *("POST /process/rules", "POST /process/model", "POST /tool-list", "POST /past-lives", "POST /tool/life"),
    ],
)
def test_only_an_admin_key_changes_anything(shop, call):
    reply = shop.http.request(*call.split(), json={}, headers={"Authorization": f"Bearer {KEY}"})
    assert kind_of(reply) == "admin-only"
