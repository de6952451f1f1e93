import os
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest
from openapi_spec_validator import validate

from tests.service.calls import change, counted, cut, hole, measure, post
from toolwear.words import ACTIONS

FULL_SIZE = bool(os.environ.get("TOOLWEAR_TEST_FULL_SIZE"))
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_the_document_is_valid_and_its_examples_are_taken(plain_server):
    document = plain_server.http.get("/v1/openapi.json").json()
    validate(document)
    bodies = {"passes": "Pass", "measurements": "Measurement", "gaps": "Gap", "tool-changes": "Change"}
    for path, body in (bodies | {"tool-renames": "Rename"}).items():
        (example,) = document["components"]["schemas"][f"{body}Body"]["examples"]
        reply = plain_server.http.post(f"/v1/{path}", json=example)
        assert reply.is_success and example["process"] == "day-one", reply.text
    assert all(f"`{action}`" in document["info"]["description"] for action in ACTIONS)


def test_real_answers_fit_the_document(plain_server, tool):
    components = plain_server.http.get("/v1/openapi.json").json()["components"]
    answers = [
        ("Assessment", post(plain_server, cut(tool, 1), path="/v1/passes?explain=true")),
        ("Assessment", post(plain_server, hole(tool, 1, process="day-one"))),
        ("Assessment", measure(plain_server, tool, 20, **{"pass": 0})),
        ("Change", change(plain_server, tool)),
        ("Assessment", post(plain_server, counted(tool, "a"))),
        ("Assessment", post(plain_server, {"process": "turning", "tool": tool}, 200, "/v1/gaps")),
        ("Edges", plain_server.http.get("/v1/edges").json()),
        ("Journal", plain_server.http.get("/v1/journal").json()),
        ("Processes", plain_server.http.get("/v1/processes").json()),
    ]
    for name, answer in answers:
        jsonschema_rs.validate({"$ref": f"#/components/schemas/{name}", "components": components}, answer)
        assert answer.keys() <= components["schemas"][name]["properties"].keys()


@pytest.mark.slow
def test_schemathesis_finds_no_500_and_no_reply_that_breaks_the_schema(new_plant, tmp_path):
    # With a process that exists, generated calls get past the first check.
    hooks = """
import schemathesis

NAMES = {"settings": ["material", "rake_deg"], "indicators": ["spindle_load", "feed_force"]}
NAMES |= {"signals": ["bending_x", "bending_y"]}
USUAL = {"settings": 12, "indicators": 40, "signals": [1, 2]}

@schemathesis.hook
def before_call(context, case, kwargs):
    for part in (case.body, case.query):
        if isinstance(part, dict) and isinstance(part.get("process"), str) and len(part["process"]) % 4:
            part["process"] = ("drilling", "day-one", "demo-milling")[len(part["process"]) % 4 - 1]
            if case.path == "/v1/passes" and part is case.body and case.media_type == "application/json":
                for field, names in NAMES.items():
                    if isinstance(given := part.get(field) or {}, dict):
                        part[field] = dict(zip(names, [*given.values(), *[USUAL[field]] * 2]))
                if part["process"] != "demo-milling":
                    del part["signals"]
"""
    (tmp_path / "hooks.py").write_text(hooks)
    examples, phases = (100, "examples,coverage,fuzzing") if FULL_SIZE else (15, "examples,fuzzing")
    options = [f"--checks={CHECKS}", f"--max-examples={examples}", f"--phases={phases}", "--request-timeout=60"]
    options += ["--seed=1", "--generation-database=none", "--suppress-health-check=all"]
    # The calls depend on the document's examples, and so on what the server holds. It is therefore a new one.
    with new_plant().serve() as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/v1/openapi.json", *options]
        environment = server.environment | {"SCHEMATHESIS_HOOKS": str(tmp_path / "hooks.py")}
        environment |= {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8", check=False
        )
    print(done.stdout[-600:])
    assert done.returncode == 0, done.stdout
    assert not [line for line in server.log() if line.get("status") == 500]
