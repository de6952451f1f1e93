import pytest
from starlette.requests import HTTPConnection

from tests.service import rig
from tests.service.calls import hole, kind_of
from toolwear import Client
from toolwear.client import ServiceError
from toolwear_services.http.guard import COOKIE, Caller, admit, fingerprint, session_of
from toolwear_services.settings import Settings

KEYS, READ_KEY, ADMIN_KEY = ("first-4f9c1e", "second-77ab02"), "wall-0c55d1", "engineer-91d3e7"
BROWSER = {"Accept": "text/html,*/*;q=0.8"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def cookie(key):
    return {"Cookie": f"{COOKIE}={session_of(key)}"}


@pytest.fixture(scope="module")
def keyed(tmp_path_factory, drilling_bundle):
    plant = rig.Plant(tmp_path_factory.mktemp("keyed"), {"drilling": drilling_bundle})
    keys = {"TOOLWEAR_API_KEYS": ", ".join(KEYS), "TOOLWEAR_READ_KEYS": READ_KEY, "TOOLWEAR_ADMIN_KEYS": ADMIN_KEY}
    with plant.serve(**keys) as server:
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
    for key in (*KEYS, READ_KEY, ADMIN_KEY):
        assert keyed.http.get(path, headers=bearer(key)).status_code in (200, 404)
    assert [keyed.http.get(probe).status_code for probe in ("/livez", "/readyz")] == [200, 200]


@pytest.mark.parametrize("shown", [bearer, cookie])
def test_a_read_key_changes_nothing(keyed, tool, shown):
    assert keyed.http.get("/v1/tools", headers=shown(READ_KEY)).status_code == 200
    for method in ("POST", "DELETE"):
        reply = keyed.http.request(method, "/v1/passes", json=hole(tool, 1), headers=shown(READ_KEY))
        assert (reply.status_code, kind_of(reply)) == (403, "read-only")
    assert keyed.http.post("/v1/passes", json=hole(tool, 1), headers=shown(KEYS[0])).status_code == 201


@pytest.mark.parametrize("shown", [bearer, cookie])
def test_each_key_has_its_rights_and_a_name_that_hides_it(shown):
    def caller(headers, **keys):
        raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        scope = {"type": "http", "http_version": "1.1", "method": "GET", "path": "/", "headers": raw}
        return admit(HTTPConnection(scope), Settings(**keys))

    keys = {"admin_keys": ADMIN_KEY, "api_keys": KEYS[0], "read_keys": READ_KEY}
    assert caller(shown(ADMIN_KEY), **keys) == Caller(may_write=True, is_admin=True, key=fingerprint(ADMIN_KEY))
    assert caller(shown(KEYS[0]), **keys) == Caller(may_write=True, key=fingerprint(KEYS[0]))
    assert caller(shown(READ_KEY), **keys) == Caller(key=fingerprint(READ_KEY))
    assert caller({}) == Caller(may_write=True, is_admin=True)
    assert fingerprint("abc") == "ba7816bf"  # The example of FIPS 180.


@pytest.mark.parametrize("header", ["Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Proto", "X-Real-IP"])
def test_a_keyless_server_refuses_the_headers_of_a_proxy(plain_server, keyed, header):
    assert kind_of(plain_server.http.get("/v1/tools", headers={header: "x"})) == "forbidden"
    assert keyed.http.get("/v1/tools", headers={header: "x"} | bearer(READ_KEY)).status_code == 200


def test_a_key_that_the_call_names_outranks_the_cookie(keyed, tool):
    assert kind_of(keyed.http.get("/v1/tools", headers=cookie(KEYS[0]) | bearer("wrong"))) == "unauthorized"
    reply = keyed.http.post("/v1/passes", json=hole(tool, 1), headers=cookie(KEYS[0]) | bearer(READ_KEY))
    assert kind_of(reply) == "read-only"


def test_a_refusal_counts_against_its_call(keyed):
    refused = {"Content-Encoding": "gzip"} | bearer(KEYS[0])
    assert keyed.http.post("/v1/measurements", content=b"{}", headers=refused).status_code == 415
    counted = 'toolwear_requests_total{method="POST",route="/v1/measurements",status="415"} 1.0'
    rig.until(lambda: counted in keyed.http.get("/metrics", headers=bearer(READ_KEY)).text, "the count", seconds=10)


def test_head_is_get_without_the_body_and_allow_lists_every_method(plain_server):
    for path in ("/v1/processes", "/livez", "/readyz"):
        get, head = plain_server.http.get(path), plain_server.http.head(path)
        assert (head.status_code, head.content, head.headers["content-length"]) == (200, b"", str(len(get.content)))
    assert {"GET", "HEAD", "POST"} <= set(plain_server.http.put("/v1/passes").headers["allow"].split(", "))
    assert plain_server.http.post("/readyz").headers["allow"] == "GET, HEAD"
    assert plain_server.http.head("/v1/measurements").status_code == 405


@pytest.mark.parametrize(
    ("path", "status"), [("/nothing", 404), ("/tool", 422), ("/v1/drift/report?process=nothing", 404)]
)
def test_a_person_gets_errors_as_a_page_and_a_program_as_a_problem(plain_server, path, status):
    page = plain_server.http.get(path, headers=BROWSER)
    assert (page.status_code, page.headers["content-type"]) == (status, "text/html; charset=utf-8")
    assert kind_of(plain_server.http.get("/v1/nothing", headers=BROWSER)) == "not-found"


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
    (tmp_path / "letter.txt").touch()
    for done, words in (
        (plant.run("serve", "--host", "0.0.0.0"), "TOOLWEAR_API_KEYS"),
        (plant.run("serve", "--service", "classify"), "TOOLWEAR_SERVICE_KEY"),
        (plant.run("serve", "--port", plain_server.port), "--port"),
        (plant.run("serve", TOOLWEAR_WORKSPACE=str(tmp_path)), "toolwear init"),
        (plant.run("serve", TOOLWEAR_KEEP_SIGNALS_DAYS="a week"), "number of days"),
        (plant.run("serve", TOOLWEAR_WEBHOOK_URL="http://127.0.0.1/secret"), "TOOLWEAR_WEBHOOK_SECRET"),
        (plant.run("serve", TOOLWEAR_API_KEYS="secret", TOOLWEAR_READ_KEYS="secret"), "could write"),
        (plant.run("serve", TOOLWEAR_DATABASE_URL="mysql://me:secret@127.0.0.1/x"), "postgresql://"),
    ):
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert words in done.stderr and "secret" not in done.stderr
