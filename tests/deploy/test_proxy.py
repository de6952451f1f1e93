"""toolwear behind a real nginx, on loopback."""

import contextlib
import ssl
import subprocess

import httpx
import pytest

from tests.monitoring.plant import DEPLOY, program
from tests.service import rig
from tests.service.calls import counted, kind_of

KEY = "through-the-proxy"
PLAIN = "server { listen 127.0.0.1:PORT; location / { proxy_pass http://127.0.0.1:3000; } }"


@contextlib.contextmanager
def nginx(folder, site, server):
    """Yields a client that calls through it."""
    port, secure = rig.free_port(), "ssl" in site
    site = site.replace("listen 443", "listen 127.0.0.1:PORT").replace("PORT", str(port))
    site = site.replace(":3000", f":{server.port}").replace("/etc/toolwear", str(folder))
    scratch = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {scratch} {site} }}"
    (folder / "nginx.conf").write_text(settings)
    if secure:
        request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=toolwear -addext"
        subprocess.run([*request.split(), "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True, capture_output=True)
    trusted = ssl.create_default_context(cafile=folder / "tls.crt" if secure else None)
    url = f"{'https' if secure else 'http'}://127.0.0.1:{port}"
    with (
        subprocess.Popen([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as proxy,
        httpx.Client(base_url=url, verify=trusted, trust_env=False, timeout=60) as client,
    ):

        def answers():
            assert proxy.poll() is None
            with contextlib.suppress(httpx.ConnectError):
                return client.get("/livez").is_success
            return False

        try:
            rig.until(answers, "nginx")
            yield client
        finally:
            proxy.terminate()


@pytest.fixture
def plant(tmp_path):
    return rig.Plant(tmp_path / "plant", {"turning": rig.counted_bundle("turning", life_passes=20)})


def test_a_keyless_server_refuses_what_comes_through_a_proxy(tmp_path, plant):
    shipped = (DEPLOY / "nginx/toolwear.conf").read_text()
    with plant.serve() as server:
        for site in (PLAIN, shipped):
            with nginx(tmp_path, site, server) as client:
                assert kind_of(client.post("/v1/passes", json=counted("T1", "first"))) == "forbidden"
                assert kind_of(client.get("/v1/tools")) == "forbidden"
        assert server.http.get("/v1/tools").json()["items"] == []


@pytest.mark.slow
def test_the_shipped_proxy_carries_programs_large_passes_and_browsers_over_tls(tmp_path, plant):
    shipped, key = (DEPLOY / "nginx/toolwear.conf").read_text(), {"Authorization": f"Bearer {KEY}"}
    with plant.serve(TOOLWEAR_API_KEYS=KEY) as server, nginx(tmp_path, shipped, server) as client:
        assert kind_of(client.post("/v1/passes", json=counted("T1", "first"))) == "unauthorized"
        large = b'{"process": "turning", "tool": "T1", "pass": 1}' + b" " * 3_000_000
        assert client.post("/v1/passes", content=large, headers=key | {"Content-Type": "application/json"}).is_success
        signed_in = client.post("/sign-in", data={"key": KEY}, headers={"Origin": str(client.base_url)})
        assert (signed_in.headers["location"], "Secure" in signed_in.headers["set-cookie"]) == ("/", True)
        assert "T1" in client.get("/").text
