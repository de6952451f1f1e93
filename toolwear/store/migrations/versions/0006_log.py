"""One log for each tool, in place of passes, readings, judgements, gaps and a journal that were changed in place.

Each row becomes an entry, in the order in which it came. An edge becomes a series, and a pass's number its count.
The caches are left empty: `rebuild.py` makes them from the log when the store is opened.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
OLD_TABLES = ("edges", "passes", "measurements", "judgements", "gaps", "journal", "checkpoints")
POSITION = ("series", "count", "rank", "seq")
PASS, AFTER_PASS, CHANGE, AFTER_CHANGE = range(4)
END, NOWHERE = 2**40, (0, 0, 0)
Row = dict[str, Any]


def upgrade() -> None:
    connection, old = op.get_bind(), sa.MetaData()
    old.reflect(connection, only=OLD_TABLES)
    tools, events = _add_log()
    named = sa.union(*(sa.select(*old.tables[name].c["process", "tool"]) for name in OLD_TABLES[:-1]))
    for process, tool in sorted(connection.execute(named)):
        rows = {
            name: [
                dict(row) for row in connection.execute(table.select().filter_by(process=process, tool=tool)).mappings()
            ]
            for name, table in old.tables.items()
            if name != "checkpoints"
        }
        entries = sorted(_entries(rows), key=lambda entry: entry["posted_at"])
        added = connection.execute(tools.insert(), {"process": process, "name": tool, "revision": len(entries)})
        empty = dict.fromkeys(name for name in events.c.keys() if name != "id")  # noqa: SIM118
        empty |= {"tool_id": added.inserted_primary_key[0], "process": process, "tool": tool}  # type: ignore[index]
        if entries:
            connection.execute(events.insert(), [empty | entry | {"seq": seq} for seq, entry in enumerate(entries, 1)])
    for name in OLD_TABLES:
        op.drop_table(name)
    _add_caches()


def _entries(rows: dict[str, list[Row]]) -> Iterator[Row]:
    for row in rows["passes"]:
        yield _of_pass(row)
    for row in rows["measurements"]:
        yield _of_inspection(row, {"flutes_um": [row["wear_um"]], "confirmed": row["confirmed"]})
    for row in rows["judgements"]:
        yield _of_inspection(row, {"judged": row["judged"]})
    for row in rows["gaps"]:
        # Its length is left out: the edge was told to wait for an inspection, and still does.
        yield _entry("gap", _after(row["edge"], row["number"]), row["received_at"], {})
    for row in rows["edges"]:
        if row["ended_at"] is not None and not row["superseded"]:
            yield _entry("change", (row["edge"], END, CHANGE), row["ended_at"], {"reason": row["end_reason"]})
        if row["rival_edge"] is not None:
            said = f"Passes still come for edge {row['rival_edge']}, so this one may be mistyped. Void its passes."
            doubt = {"code": "edge_doubted", "message": said}
            yield _entry("contradiction", _after(row["edge"], row["last_pass"]), row["latest_at"] + 1e-6, doubt)
    for row in rows["journal"]:
        shown = {name: row[name] for name in ("edge", "number", "call_id")}
        yield _entry("note", NOWHERE, row["done_at"], {}) | shown | {"journal": row["kind"], "record": row["detail"]}
        if row["kind"] == "pass_voided":
            voided = msgspec.json.decode(row["detail"])
            cut = {
                "observation": voided["sent"],
                "digest": bytes.fromhex(voided["digest"]),
                "signals": voided["signals"],
            }
            yield _entry("pass", NOWHERE, voided["received_at"], cut) | {"call_id": voided["call_id"]}


def _of_pass(row: Row) -> Row:
    observation = msgspec.json.decode(row["observation"])
    if observation["pass_"].get("tool_age_s") is not None:  # A correction may have changed it.
        observation["pass_"]["tool_age_s"] = row["age_s"]
    cut = {name: row[name] for name in ("digest", "extras", "signals", "sample_rate_hz")} | {"observation": observation}
    kept = ("call_id", "number", "action", "basis", "shadow_action", "model", "estimate_um", "low_um", "high_um")
    entry = _entry("pass", (row["edge"], row["number"], PASS), row["received_at"], cut)
    if ended_at := observation["pass_"].get("ended_at"):
        entry["at"] = datetime.fromisoformat(ended_at).timestamp()
    return entry | {name: row[name] for name in kept} | {"edge": row["first_edge"], "record": row["answer"]}


def _of_inspection(row: Row, seen: Row) -> Row:
    number = row["number"]
    posted_after = number if row["posted_after"] is None else min(row["posted_after"], number)
    seen |= {"ahead": number - posted_after, "of_new_edge": number == 0}
    entry = _entry("inspection", _after(row["edge"], posted_after), row["received_at"], seen)
    return entry | {"action": row["action"], "edge": row["edge"], "number": number}


def _after(edge: int, number: int) -> tuple[int, int, int]:
    return edge, number, AFTER_PASS if number else AFTER_CHANGE


def _entry(kind: str, place: tuple[int, int, int], posted_at: float, content: Row) -> Row:
    payload = msgspec.json.encode({"kind": kind} | content)
    entry = {"kind": kind, "at": posted_at, "posted_at": posted_at, "payload": payload}
    return entry | dict(zip(POSITION, place, strict=False))


def _add_log() -> tuple[sa.Table, sa.Table]:
    tools = op.create_table(
        "tools",
        sa.Column("id", Id, primary_key=True),
        *_required(sa.Text, "process", "name"),
        *_required(sa.BigInteger, "revision"),
        *_optional(sa.BigInteger, "current_edge"),
    )
    op.create_index("tools_by_name", "tools", ["process", "name"], unique=True)
    events = op.create_table(
        "events",
        *_of_a_tool(*POSITION),
        *_required(sa.Text, "kind"),
        *_required(sa.Double, "at", "posted_at"),
        *_optional(sa.Text, "call_id", "posted_by", "key", "action", "basis", "shadow_action", "journal", "model"),
        *_optional(sa.BigInteger, "corrects", "edge", "number"),
        *_optional(sa.Double, "estimate_um", "low_um", "high_um"),
        *_required(sa.LargeBinary, "payload"),
        *_optional(sa.Text, "record"),
    )
    op.create_index("events_by_position", "events", ["tool_id", *POSITION], unique=True)
    _index_where("journal IS NOT NULL", "journal_by_tool", "events", "tool_id", "journal", "call_id")
    _index_where("journal IS NOT NULL", "journal_by_name", "events", "process", "tool", "journal")
    _index_where("journal IS NOT NULL", "journal_by_time", "events", "posted_at", "id")
    return tools, events


def _add_caches() -> None:
    op.create_table(
        "edges",
        *_of_a_tool("edge", "last_pass"),
        *_required(sa.Boolean, "running", "unswept", "is_inspected"),
        *_optional(sa.Double, "ended_at", "received_at", "change_in_s", "due_in_s"),
        *_optional(sa.Text, "end_reason"),
        *_optional(sa.BigInteger, "change_in_passes"),
        *_required(sa.Integer, "urgency"),
        *_required(sa.Text, "machine", "action", "assessed_by", "assessment"),
        *_required(sa.LargeBinary, "progress", "state"),
    )
    op.create_index("edges_by_name", "edges", ["process", "tool", "edge"], unique=True)
    op.create_index("edges_by_tool", "edges", ["tool", "id"])
    op.create_index("edges_by_end", "edges", ["ended_at"])
    true = " = 1" if op.get_bind().dialect.name == "sqlite" else ""
    _index_where(f"running{true}", "running_by_name", "edges", "process", "tool", unique=True)
    _index_where(f"running{true}", "running_by_urgency", "edges", "urgency", "process", "tool", "machine", "action")
    _index_where(f"running{true}", "running_by_machine", "edges", "machine", "process", "tool")
    _index_where(f"running{true}", "running_by_assessor", "edges", "process", "assessed_by", "urgency")
    _index_where(f"unswept{true}", "unswept_by_end", "edges", "ended_at")

    op.create_table(
        "passes",
        *_of_a_tool(*POSITION, "edge", "number"),
        *_required(sa.Text, "machine"),
        *_required(sa.Double, "at", "received_at"),
        *_optional(sa.Double, "age_s"),
        *_optional(sa.Text, "operation", "call_id"),
        *_optional(sa.LargeBinary, "digest"),
    )
    op.create_index("passes_by_name", "passes", ["process", "tool", "edge", "number"], unique=True)
    op.create_index("passes_by_process", "passes", ["process", "received_at"])
    op.create_index("passes_by_machine", "passes", ["process", "machine", "received_at"])
    _index_where("call_id IS NOT NULL", "passes_by_call", "passes", "tool_id", "call_id")
    _index_where("digest IS NOT NULL", "passes_by_digest", "passes", "digest", "edge")

    op.create_table(
        "inspections",
        *_of_a_tool(*POSITION, "edge", "number"),
        *_optional(sa.BigInteger, "posted_after"),
        *_optional(sa.Double, "wear_um"),
        *_required(sa.Double, "received_at"),
    )
    op.create_index("inspections_by_name", "inspections", ["process", "tool", "edge", "number"])
    op.create_index("inspections_by_time", "inspections", ["process", "received_at"])

    op.create_table(
        "checkpoints",
        *_required(sa.BigInteger, "tool_id", *POSITION),
        *_optional(sa.Text, "label"),
        *_required(sa.LargeBinary, "progress", "state"),
        sa.PrimaryKeyConstraint("tool_id", *POSITION),
    )


def _of_a_tool(*numbers: str) -> list[sa.Column]:
    key = sa.Column("id", Id, primary_key=True)
    return [key, *_required(sa.BigInteger, "tool_id", *numbers), *_required(sa.Text, "process", "tool")]


def _required(kind: Any, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind(), nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind()) for name in names]


def _index_where(condition: str, name: str, table: str, *columns: str, unique: bool = False) -> None:
    where = sa.text(condition)
    op.create_index(name, table, list(columns), unique=unique, sqlite_where=where, postgresql_where=where)
