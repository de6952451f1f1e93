"""What collectors report of their machines."""

from toolwear import Client


def test_a_machine_keeps_its_status_until_its_report_runs_out_or_it_is_forgotten(server):
    with Client(server.url) as client:
        client.report_machines(
            [
                {"machine": "b", "status": "not_counting", "heard_s_ago": 3, "detail": "No tool."},
                {"machine": "a", "status": "ok", "heard_s_ago": 0},
                {"machine": "c", "status": "silent"},
            ]
        )
        a, b, c = client.machines()
        assert [each["status"] for each in (a, b, c)] == ["ok", "not_counting", "silent"]
        assert (b["detail"], c["last_heard_at"]) == ("No tool.", None)
        assert a["last_heard_at"] > b["last_heard_at"]
        assert server.http.get("/v1/machines?limit=1&cursor=a").json() == {"items": [b], "next": "b"}

        client.report_machines([{"machine": "a", "status": "ok", "valid_for_s": 0}])
        expired = client.machines()[0]
        assert (expired["status"], expired["last_heard_at"]) == ("silent", a["last_heard_at"])
        assert "collector has stopped" in expired["detail"]

        assert [server.http.delete(f"/v1/machines?machine={name}").json()["machines"] for name in "abcc"] == [
            1,
            1,
            1,
            0,
        ]
        assert client.machines() == []
