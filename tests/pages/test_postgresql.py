"""The pages have queries of their own, which the other database must answer alike."""

import pytest

from tests.pages.floor import drill
from tests.service import rig
from toolwear import Client

SHOWN = {
    "/?machine=m1&process=drilling&action=continue&search=FRÄS": "Fräser",
    "/removed?search=fräs": "Fräser, edge 1",
    "/tool?process=drilling&tool=Fräser": 'polyline class="estimate"',
    "/due?hours=168&search=fräs": "Due within 168 h",
    "/machines": "No collector",
    "/machine?machine=m1": "Fräser",
    "/processes": "limit 300 µm",
    "/process?process=drilling": "a model of measured wear",
    "/value": "Edges used",
}


@pytest.mark.slow
@pytest.mark.skipif(not rig.POSTGRES, reason="PostgreSQL is not installed")
def test_every_page_is_served_from_postgresql(bundles, tmp_path):
    with rig.Postgres() as postgres:
        plant = rig.Plant(tmp_path, bundles, TOOLWEAR_DATABASE_URL=postgres.new_database())
        with plant.serve() as server, Client(server.url) as server.client:
            drill(server, "Fräser", range(1, 4))
            server.client.change_tool("drilling", "Fräser", "scheduled")
            drill(server, "Fräser", range(1, 4))
            for address, text in SHOWN.items():
                assert text in server.http.get(address).raise_for_status().text, address
