import pytest

from tests.service import rig
from tests.service.calls import hole, kind_of
from toolwear import Client
from toolwear.client import ServiceError

KEYS = ("first-4f9c1e", "second-77ab02")


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, drilling_bundle):
    plant = rig.Plant(tmp_path_factory.mktemp("keyed"), {"drilling": drilling_bundle})
    with plant.serve(TOOLWEAR_API_KEYS=", ".join(KEYS)) as server:
        yield server


@pytest.mark.parametrize(
    "path", ["/", "/docs", "/metrics", "/schema.json", "/v1/openapi.json", "/v1/tools", "/nothing"]
)
def test_keys_guard_all_but_the_probes(keyed, path):
    for headers in (
        {},
        {"Authorization": "Bearer first"},
        {"Authorization": "Bearer"},
        {"Cookie": "toolwear_session="},
    ):
        assert kind_of(keyed.http.get(path, headers=headers)) == "unauthorized"
    for key in KEYS:
        assert keyed.http.get(path, headers={"Authorization": f"Bearer {key}"}).status_code in (200, 404)
    assert [keyed.http.get(probe).status_code for probe in ("/livez", "/readyz")] == [200, 200]


def test_the_client_sends_its_key_and_no_key_reaches_the_log(keyed):
    with Client(keyed.url, key="wrong") as client, pytest.raises(ServiceError, match="TOOLWEAR_API_KEYS"):
        client.processes()
    with Client(keyed.url, key=KEYS[1]) as client:
        assert client.processes()[0]["process"] == "drilling"
    keyed.http.get(f"/{KEYS[0]}?key={KEYS[0]}", headers={"Authorization": f"Bearer {KEYS[0]}", "X-Request-ID": "last"})
    rig.until(lambda: keyed.log()[-1].get("request_id") == "last", "the log")
    assert not any(key in keyed.log_file.read_text() for key in KEYS)


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example", "Sec-Fetch-Site": "same-origin"},
    ],
)
def test_a_page_of_another_site_cannot_post_to_a_keyless_server(plain_server, tool, headers):
    assert kind_of(plain_server.http.post("/v1/passes", json=hole(tool, 1), headers=headers)) == "forbidden"
    own = {"Origin": plain_server.url}
    assert plain_server.http.post("/v1/passes", json=hole(tool, 1), headers=own).status_code == 201


def test_mistakes_at_the_start_get_a_plain_message(plain_server, tmp_path):
    plant = plain_server.plant
    for done, words in (
        (plant.run("serve", "--host", "0.0.0.0"), "TOOLWEAR_API_KEYS"),
        (plant.run("serve", "--service", "classify"), "TOOLWEAR_SERVICE_KEY"),
        (plant.run("serve", "--port", plain_server.port), "--port"),
        (plant.run("serve", TOOLWEAR_WORKSPACE=str(tmp_path)), "toolwear init"),
        (plant.run("serve", TOOLWEAR_KEEP_SIGNALS_DAYS="a week"), "number of days"),
        (plant.run("serve", TOOLWEAR_DATABASE_URL="mysql://me:secret@127.0.0.1/x"), "postgresql://"),
    ):
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert words in done.stderr and "secret" not in done.stderr
