"""Tells the webhook of each change of an edge's action, and people, through Apprise, of what they must see to."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec
import sqlalchemy as sa

from toolwear.errors import InputError
from toolwear.store import jobs, machines, notifications, outbox
from toolwear.store.database import Database
from toolwear.store.edges import is_broken
from toolwear.store.notifications import News, receiver_name
from toolwear.store.tables import edges
from toolwear_services import settings
from toolwear_services.background import Background
from toolwear_services.logs import log
from toolwear_services.page.render import address, ago

PAUSE_S = 60
"""Between two messages to one receiver. What happens meanwhile goes into the next."""
MOST_ITEMS = 10
GATHER_EVERY_S = 5
SEND_EVERY_S = 1
COLLECTORS_BACK_AFTER_S = 15
"""When a gateway starts after an outage, every machine seems silent until its collector reports again."""


def action_changed(connection: sa.Connection, assessment: str | bytes, previous_action: str | None) -> None:
    """Call it in the transaction that gives a running edge another action, with the edge's assessment as JSON."""
    given = settings.current()
    if not (given.webhook_url or given.notify_urls):
        return
    now = msgspec.json.decode(assessment)
    if given.webhook_url:
        timestamp, data = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", now | {"previous_action": previous_action}
        message = {"type": "edge.action_changed", "timestamp": timestamp, "data": data}
        outbox.add(connection, now["process"], now["tool"], msgspec.json.encode(message).decode())
    if now["action"] == "change_now":
        notifications.add(connection, [receiver_name(url) for url in given.notify_urls], [_of_edge(now)])


def open_service(url: str) -> Any:
    """The Apprise service that a URL names."""
    from apprise import Apprise, AppriseAsset

    # By default its messages carry Apprise's name, and a picture that each reader would fetch from the internet.
    asset = AppriseAsset(app_id="toolwear", app_desc="toolwear", image_url_mask="", image_url_logo="")
    service = Apprise(asset=asset)
    if not service.add(url) or not service[0].enabled:
        scheme = url.partition("://")[0] if "://" in url else ""
        raise InputError(f"Apprise can't use the {scheme}:// URL of TOOLWEAR_NOTIFY_URLS. See its manual for the form.")
    return service


def start(background: Background, database: Database) -> None:
    if urls := settings.current().notify_urls:
        background.repeat("search for news", partial(gather, database, urls, time.time()), every_s=GATHER_EVERY_S)
    for url in urls:
        background.repeat("sending of news", partial(send, database, url), every_s=SEND_EVERY_S)


def gather(database: Database, urls: Sequence[str], started_at: float = 0) -> None:
    """Add the news that no call brings: silence has no transaction, and jobs run in other OS processes."""
    news = [*_of_jobs(database), *_of_broken_edges(database)]
    if time.time() - started_at > COLLECTORS_BACK_AFTER_S:
        news += _of_machines(database)
    with database.writing() as connection:
        notifications.add(connection, [receiver_name(url) for url in urls], news)
        notifications.forget_old(connection)


def send(database: Database, url: str) -> None:
    """All that waits for one receiver, as one message. The gateway that gets to pause the receiver sends it."""
    receiver = receiver_name(url)
    if notifications.is_paused(database, receiver) or not notifications.waiting(database, receiver):
        return
    if notifications.pause(database, receiver, PAUSE_S) and (rows := notifications.waiting(database, receiver)):
        service, (title, body) = open_service(url), _message(rows)
        if service.notify(body, title, notify_type="warning", body_format="text"):
            notifications.mark_sent(database, rows)
        else:
            log.warning(f"{service[0].service_name} did not take a message. It will be tried again in {PAUSE_S} s.")


def _message(rows: Sequence[sa.Row]) -> tuple[str, str]:
    """Its title and its body."""
    home, items = str(settings.current().public_url).rstrip("/"), []
    for row in rows[:MOST_ITEMS]:
        delay = f" ({ago(row.created_at)})" if time.time() - row.created_at > 2 * PAUSE_S else ""
        # Chat services read <!channel> and <ADDRESS|words> as commands, even in a tool's name.
        items.append(f"{row.text.replace('<', '‹')}{delay}\n{home}{row.path}")
    if len(rows) > MOST_ITEMS:
        items.append(f"And {len(rows) - MOST_ITEMS} more.\n{home}/")
    title = "toolwear needs attention" if len(rows) == 1 else f"toolwear: {len(rows)} things need attention"
    return title, "\n\n".join(items)


def _of_edge(now: dict[str, Any]) -> News:
    codes = [reason["code"] for reason in now["reasons"]]
    where = f" on {now['machine']}" if now.get("machine") else ""
    advice = f"Change {now['tool']}{where} now{': it is broken' if is_broken(now) else ''}."
    text = " ".join([advice, *(reason["message"] for reason in now["reasons"][:1])])
    path = address("/tool", process=now["process"], tool=now["tool"], edge=now["edge"])
    return News(f"{path} {'broken' if is_broken(now) else codes[:1]}", text, path)


def _of_broken_edges(database: Database) -> Iterator[News]:
    """Those that were taken out broken. The subject is that of the alarm, so an edge that raised one is told once."""
    lately = edges.c.ended_at > time.time() - notifications.REMEMBERED_FOR_S
    query = sa.select(*edges.c["process", "tool", "edge"]).where(lately, edges.c.end_reason == "broken")
    rows = database.rows(query)
    for row in rows:
        path = address("/tool", **row._asdict())
        yield News(f"{path} broken", f"{row.tool} was taken out broken. Check its last parts.", path)


def _of_machines(database: Database) -> Iterator[News]:
    for name, machine in machines.statuses(database).items():
        if machine.status != "ok":
            text = f"{name} is {machine.status.replace('_', ' ')}, so its tools may be older than they show."
            path = address("/", machine=name)
            yield News(f"{path} {machine.status}", f"{text} {machine.detail or ''}".strip(), path)


def _of_jobs(database: Database) -> Iterator[News]:
    for run in jobs.latest(database).values():
        if run.trouble:
            yield News(f"{run.job} {run.id} {run.status}", run.trouble, "/")
