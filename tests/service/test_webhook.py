import time
from contextlib import ExitStack
from email.utils import formatdate

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.service import rig
from tests.service.calls import change, counted, post
from toolwear import Client
from toolwear.errors import InputError
from toolwear.store import outbox
from toolwear_services import webhook


def told(receiver, tool):
    changes = [each["data"] for each in receiver.verified() if each["data"]["tool"] == tool]
    return [(each["edge"], each["previous_action"], each["action"]) for each in changes]


@pytest.mark.slow
def test_each_change_of_action_arrives_signed_and_in_order_after_an_outage(new_plant):
    """On PostgreSQL, through two gateways."""
    with rig.Receiver() as receiver, ExitStack() as running:
        plant = new_plant(**receiver.settings)
        servers = [running.enter_context(plant.serve()) for _ in range(2 if new_plant.postgres else 1)]
        receiver.status = 500
        for tool in ("A", "B"):
            for number in range(21):
                post(servers[number % len(servers)], counted(tool, f"p{number}"))
        post(servers[0], counted("A", "p20"), 200)
        change(servers[0], "A", "turning")
        post(servers[0], counted("A", "next"))
        with Client(servers[0].url) as client:
            client.judge("turning", "A", "good", edge=1, number=21)
            client.judge("turning", "A", "broken", edge=2)
        rig.until(lambda: receiver.refused, "an attempt")
        receiver.status = 204
        with plant.store() as store:
            rig.until(lambda: outbox.backlog(store.database)[0] == 0, "the outbox to empty")

    life = [(1, None, "continue"), (1, "continue", "plan_change"), (1, "plan_change", "change_now")]
    assert told(receiver, "B") == life
    assert told(receiver, "A") == [*life, (2, None, "continue"), (2, "continue", "change_now")]
    ids = [headers["webhook-id"] for headers, _ in receiver.taken]
    assert len(set(ids)) == len(ids) and {headers["webhook-id"] for headers, _ in receiver.refused} <= set(ids)
    headers, body = receiver.taken[0]
    with pytest.raises(WebhookVerificationError):
        Webhook(receiver.secret).verify(body.replace(b"continue", b"inspect"), headers)


def test_a_worn_edge_is_announced_under_its_new_name(tmp_path, bundles):
    with rig.Receiver() as receiver:
        plant = rig.Plant(tmp_path, {"turning": bundles["turning"]}, **receiver.settings)
        with plant.serve() as server, Client(server.url) as client, plant.store() as store:
            for tool in ("right", "mistyped"):
                client.send_pass("turning", tool, 1, cut_s=30)
            client.judge("turning", "mistyped", "worn")
            client.void_pass("turning", "right", 1)
            client.rename_tool("turning", "mistyped", "right")
            rig.until(lambda: outbox.backlog(store.database)[0] == 0, "the outbox to empty")
    assert told(receiver, "right") == [(1, None, "continue"), (1, None, "change_now")]


def test_a_message_that_is_never_taken_holds_up_only_its_tool_and_only_for_days(tmp_path, monkeypatch):
    with rig.Plant(tmp_path, {}).store() as store, rig.Receiver() as receiver:
        with store.database.writing() as connection:
            for tool, payload in (("A", "1"), ("A", "2"), ("B", "3")):
                outbox.add(connection, "turning", tool, payload)
        monkeypatch.setattr(webhook, "FIRST_WAIT_S", 0)
        courier = webhook.Courier(store.database, receiver.url, receiver.secret)
        receiver.status = 400
        courier.deliver_due()
        courier.deliver_due()
        assert [body for _, body in receiver.refused] == [b"1", b"3"]
        monkeypatch.setattr(webhook, "GIVE_UP_AFTER_S", 0)
        courier.deliver_due()
        receiver.status = 200
        courier.deliver_due()
        assert sorted(body for _, body in receiver.taken) == [b"2", b"3"]


@pytest.mark.parametrize(
    ("status", "retry_after", "quiet_s", "back_s"),
    [(429, "120", 110, 130), (503, "date", 110, 130), (503, "soon", 0, 2), (410, None, 86_400 * 2, None)],
)
def test_every_gateway_stays_away_for_as_long_as_the_receiver_asks(
    new_plant, monkeypatch, status, retry_after, quiet_s, back_s
):
    with new_plant().store() as store, rig.Receiver() as receiver:
        start = time.time()

        def deliver_after(seconds, url=receiver.url):
            monkeypatch.setattr(time, "time", lambda: start + seconds)
            webhook.Courier(store.database, url, receiver.secret).deliver_due()
            return len(receiver.taken)

        def add(tool):
            with store.database.writing() as connection:
                outbox.add(connection, "turning", tool, "{}")

        add("A")
        retry_after = formatdate(start + 120, usegmt=True) if retry_after == "date" else retry_after
        receiver.status, receiver.headers = status, {"Retry-After": retry_after} if retry_after else {}
        start = time.time()
        deliver_after(0)
        receiver.status = 204
        if quiet_s:
            add("B")
        assert (deliver_after(quiet_s), len(receiver.refused)) == (0, 1)
        assert deliver_after(back_s) if back_s else deliver_after(quiet_s, f"{receiver.url}/new")
        assert outbox.backlog(store.database)[0] == 0


@pytest.mark.slow
def test_a_receiver_that_takes_six_seconds_gets_its_message_once(tmp_path):
    with rig.Plant(tmp_path, {}).store() as store, rig.Receiver() as receiver:
        receiver.delay_s = 6
        with store.database.writing() as connection:
            outbox.add(connection, "turning", "A", "{}")
        webhook.Courier(store.database, receiver.url, receiver.secret).deliver_due()
        assert (len(receiver.taken), outbox.backlog(store.database)[0]) == (1, 0)


def test_with_no_webhook_nothing_is_queued(plain_server, tool):
    post(plain_server, counted(tool, "a"))
    with plain_server.plant.store() as store:
        assert outbox.backlog(store.database) == (0, None)


@pytest.mark.parametrize("secret", ["whsec_c2hvcnQ=", "not Base64 at all, though it is long enough", "whsec_ü"])
def test_a_weak_or_damaged_secret_is_refused(secret):
    with pytest.raises(InputError, match="openssl"):
        webhook.signing_key(secret)
