"""The report, `/v1/drift` and `toolwear drift` say the same."""

import dataclasses
import html
import json
import re

import pytest

from tests.monitoring.plant import FACING, cuts, write_dataset
from tests.service import rig
from toolwear import Client
from toolwear.cli.main import main
from toolwear.models.bundle import pack, unpack

FAULTS = {
    "sound": lambda signals: signals,
    "shifted": lambda signals: signals * [[1.5], [1]],
    "dead": lambda signals: signals * [[1], [0.01]],
    "clipped": lambda signals: (signals * [[1], [2]]).clip(max=[[1e9], [1.5]]),
}
FOUND = {"sound": set(), "shifted": {"shift"}, "dead": {"dead"}, "clipped": {"clipped"}}
PLANTS = {
    **{f"named-{fault}": {"lathe": fault} for fault in ("shifted", "clipped")},
    **{f"unnamed-{fault}": {None: fault} for fault in ("sound", "shifted", "dead", "clipped")},
    "several": {None: "sound", "a": "shifted", "b": "dead", "c": "clipped", "d": "sound"},
    "pooled": dict.fromkeys("abcd", "shifted"),
}
"""For each process, the fault of each of its machines."""


@pytest.fixture(scope="module")
def server(tmp_path_factory, facing_bundle):
    bundles = {name: pack(dataclasses.replace(unpack(facing_bundle), name=name)) for name in PLANTS}
    with rig.Plant(tmp_path_factory.mktemp("plant"), bundles).serve() as running:
        yield running


def edges_of(name):
    edges, passes = (1, 5) if name == "pooled" else (2, 10)
    return [
        [
            (dataclasses.replace(pass_, machine=machine), FAULTS[fault](signals), None)
            for pass_, signals, _ in cuts(100 + 2 * place + edge, passes=passes)
        ]
        for place, (machine, fault) in enumerate(PLANTS[name].items())
        for edge in range(edges)
    ]


def panels_of(page):
    """For each of Evidently's panels, whether it says that drift is detected, and its score."""
    said = re.findall(r'"Drift in column \'(.*?)\'".{0,40}?"Data drift (not )?detected\..*?score: ([\d.]+\d)', page)
    return {name: (not denied, float(score)) for name, denied, score in said}


@pytest.mark.parametrize("name", PLANTS)
def test_they_agree(server, name, tmp_path, monkeypatch, capsys):
    edges = edges_of(name)
    with Client(server.url) as client:
        for pass_, signals, _ in (each for edge in edges for each in edge):
            client.send_pass(name, signals=dict(zip(FACING.channels, signals, strict=True)), **vars(pass_))
        drift = client.drift(name)
    kinds = {each.get("fault", "shift") for each in drift["features"]}
    assert kinds == set().union(*(FOUND[fault] for fault in PLANTS[name].values()))

    page = server.http.get("/v1/drift/report", params={"process": name}).text
    words = html.unescape(page[page.index('<section id="verdict">') : page.index("</section>")])
    assert all(each in words for each in (drift["summary"], *(found["message"] for found in drift["features"])))
    expected = {}
    for each in drift["features"]:
        title = ": ".join(filter(None, [each["machine"], each["channel"], each.get("quantity") or each["fault"]]))
        expected[title] = each.get("score") or each["share"]
    panels = panels_of(page)
    assert {title: score for title, (detected, score) in panels.items() if detected} == expected
    assert set(drift["scores"].values()) <= {score for _, score in panels.values()}

    monkeypatch.chdir(server.plant.folder)
    main(["drift", str(write_dataset(tmp_path, edges)), "--process", name, "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert {key: printed[key] for key in drift.keys() - {"machine", "error"}}.items() <= drift.items()
