"""featurize, forecast and classify, on the gateway and each alone."""

import asyncio
import json
import pickle

import bentoml
import httpx
import numpy as np
import pytest

from tests.service import rig
from tests.service.calls import counted, cut, hole, kind_of, milled, post
from toolwear_services.inner import SERVICES

WEAR = ("model", "wear_um", "condition", "next_pass")


def call(server, name, body):
    return post(server, body, 200, f"/v1/{name}")


def test_classify_says_what_the_answer_to_the_same_passes_says_and_nothing_is_stored(plain_server, tool):
    passes = [cut(tool, number) for number in range(1, 7)]
    described = [
        each | {"signals": None, "features": call(plain_server, "featurize", each)["features"]} for each in passes
    ]
    from_signals, from_features = (
        call(plain_server, "classify", each[-1] | {"earlier": each[:-1]}) for each in (passes, described)
    )
    forecast = call(plain_server, "forecast", passes[-1])
    assert plain_server.http.get("/v1/passes", params={"tool": tool}).json()["items"] == []

    answered = [post(plain_server, each, path=f"/v1/passes?explain={each is passes[-1]}") for each in passes][-1]
    for classified in (from_signals, from_features):
        assert {key: classified[key] for key in WEAR} == {key: answered[key] for key in WEAR}
    assert "action" not in from_signals and from_signals["methods"] == answered["explain"]["methods"]
    assert from_features["methods"]["classifiers"].keys() == from_signals["methods"]["classifiers"].keys() != set()
    assert forecast["signal"] == pytest.approx(from_signals["methods"]["forecast"]["signal"], rel=1e-4)
    last, resultant = forecast["last_signal"], np.hypot(*milled()[5].signals)
    windows = np.lib.stride_tricks.sliding_window_view(resultant, len(last))
    assert np.abs(windows - last).max(axis=1).min() < 0.05 * np.mean(last)
    assert np.mean(forecast["signal"]) == pytest.approx(np.mean(last), rel=0.3) and len(forecast["signal"]) == len(last)


def test_a_file_gives_what_json_gives_and_a_dead_channel_is_named(plain_server):
    body = {name: value for name, value in cut("T1", 1).items() if name not in ("tool", "pass")}
    form = {"process": body["process"], "settings": json.dumps(body["settings"])}
    uploaded = plain_server.http.post(
        "/v1/featurize", data=form, files={"file": ("a.npy", rig.npy(milled()[0].signals))}
    )
    assert uploaded.json() == call(plain_server, "featurize", body)
    dead = body | {"signals": {channel: [0] * 4000 for channel in body["signals"]}}
    for name in ("featurize", "classify"):
        assert call(plain_server, name, dead)["faults"] == dict.fromkeys(body["signals"], "dead")
    assert "is dead" in post(plain_server, dead, 422, "/v1/forecast")["detail"]


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("featurize", hole("T1", 1), "no channels"),
        ("featurize", cut("T1", 1, signals=None), "no signals"),
        ("forecast", hole("T1", 1), "no forecaster"),
        ("classify", counted("T1", "a"), "no model of wear"),
        ("classify", cut("T1", 1, signals=None), "neither signals nor features"),
        ("classify", hole("T1", 2, earlier=[hole("T1", 2)]), "in order"),
    ],
)
def test_a_call_that_cannot_be_answered_says_why(plain_server, name, body, words):
    assert words in post(plain_server, body, 422, f"/v1/{name}")["detail"]


@pytest.mark.slow
@pytest.mark.parametrize("step", SERVICES)
def test_a_service_alone_answers_the_client_of_bentoml_as_the_gateway_does(plain_server, step):
    body = cut("T1", 2, earlier=[cut("T1", 1)])
    alone = plain_server.plant.serve("--service", SERVICES[step].name, TOOLWEAR_SERVICE_KEY="between-services")
    with alone, bentoml.SyncHTTPClient(alone.url, token="between-services") as client:
        assert getattr(client, step)(**body) == call(plain_server, step, body)
        with pytest.raises(bentoml.exceptions.BentoMLException, match="No process named nothing"):
            getattr(client, step)(process="nothing")
        assert kind_of(alone.http.post(f"/{step}", json=body)) == "unauthorized"
        documented = client.client.get("/docs.json").json()
    assert "signals" in str(documented["paths"][f"/{step}"]) + str(documented["components"])


def test_no_service_takes_a_pickle_or_has_a_field_for_which_a_url_is_fetched():
    for step, service in SERVICES.items():
        assert list(service.apis) == [step] and not service.apis[step].input_spec.multipart_fields
    # As `bentoml serve` runs it: on a Unix socket, which has no client address, and without BentoML's own refusal.
    transport = httpx.ASGITransport(SERVICES["classify"].to_asgi(is_main=False), client=None)
    inner = httpx.AsyncClient(transport=transport, headers={"Content-Type": "application/vnd.bentoml+pickle"})
    assert kind_of(asyncio.run(inner.post("http://localhost/classify", content=pickle.dumps({})))) == "unsupported-type"
