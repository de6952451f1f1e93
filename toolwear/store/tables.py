"""The schema. Times are seconds since 1970. Large columns come last, so that SQLite reads the rest without them."""

import sqlalchemy as sa

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
metadata = sa.MetaData()
POSITION = ("series", "count", "rank", "seq")


def _place() -> list[sa.Column]:
    """The columns of a `history.entries.Position`."""
    return [sa.Column(name, sa.BigInteger, nullable=False) for name in POSITION]


def _names() -> list[sa.Column]:
    """The tool's id, and its process and name."""
    named = [sa.Column(name, sa.Text, nullable=False) for name in ("process", "tool")]
    return [sa.Column("tool_id", sa.BigInteger, nullable=False), *named]


def _partial_index(name: str, where: sa.TextClause, *columns: sa.Column, unique: bool = False) -> None:
    """A query that is to use it must spell its condition out."""
    sa.Index(name, *columns, unique=unique, sqlite_where=where, postgresql_where=where)


# A tool keeps its id, and so its log, under any name.
tools = sa.Table(
    "tools",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    # Every write checks and raises this, so that any gateway can take any call. No entry has a higher `seq`.
    sa.Column("revision", sa.BigInteger, nullable=False),
    # The edge that the next pass goes to. Null while the tool's caches have yet to be built from its log.
    sa.Column("current_edge", sa.BigInteger),
    sa.Index("tools_by_name", "process", "name", unique=True),
)

# The log. No row is ever changed or removed. Names and numbers are as they were when the entry was posted.
events = sa.Table(
    "events",
    metadata,
    sa.Column("id", Id, primary_key=True),
    *_names(),
    *_place(),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("posted_at", sa.Double, nullable=False),
    sa.Column("call_id", sa.Text),
    sa.Column("posted_by", sa.Text),
    sa.Column("key", sa.Text),
    sa.Column("corrects", sa.BigInteger),
    # From here to `record`: what the call was answered with, and what the journal shows of it.
    sa.Column("action", sa.Text),
    sa.Column("basis", sa.Text),
    sa.Column("shadow_action", sa.Text),
    sa.Column("edge", sa.BigInteger),
    sa.Column("number", sa.BigInteger),
    sa.Column("journal", sa.Text),
    sa.Column("model", sa.Text),
    sa.Column("estimate_um", sa.Double),
    sa.Column("low_um", sa.Double),
    sa.Column("high_um", sa.Double),
    # A `history.entries.Content` as JSON.
    sa.Column("payload", sa.LargeBinary, nullable=False),
    # As JSON: a pass's answer, or the journal's detail of any other entry.
    sa.Column("record", sa.Text),
    sa.Index("events_by_position", "tool_id", *POSITION, unique=True),
)
IN_JOURNAL = sa.text("journal IS NOT NULL")
_partial_index("journal_by_tool", IN_JOURNAL, *events.c["tool_id", "journal", "call_id"])
_partial_index("journal_by_name", IN_JOURNAL, *events.c["process", "tool", "journal"])
_partial_index("journal_by_time", IN_JOURNAL, *events.c["posted_at", "id"])

# The next four tables are caches. `rebuild.py` makes them from the log.

# The fields of `edges.Edge`.
edges = sa.Table(
    "edges",
    metadata,
    sa.Column("id", Id, primary_key=True),
    *_names(),
    sa.Column("edge", sa.BigInteger, nullable=False),
    sa.Column("running", sa.Boolean, nullable=False),
    sa.Column("ended_at", sa.Double),
    sa.Column("end_reason", sa.Text),
    sa.Column("unswept", sa.Boolean, nullable=False),
    sa.Column("last_pass", sa.BigInteger, nullable=False),
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("received_at", sa.Double),
    sa.Column("is_inspected", sa.Boolean, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("urgency", sa.Integer, nullable=False),
    sa.Column("change_in_passes", sa.BigInteger),
    sa.Column("change_in_s", sa.Double),
    sa.Column("due_in_s", sa.Double),
    sa.Column("assessed_by", sa.Text, nullable=False),
    sa.Column("assessment", sa.Text, nullable=False),
    sa.Column("progress", sa.LargeBinary, nullable=False),
    sa.Column("state", sa.LargeBinary, nullable=False),
    sa.Index("edges_by_name", "process", "tool", "edge", unique=True),
    sa.Index("edges_by_tool", "tool", "id"),
    sa.Index("edges_by_end", "ended_at"),
    sa.Index("edges_by_process_and_end", "process", "ended_at"),
)


def _edge_index(name: str, flag: sa.Column, *columns: str, unique: bool = False) -> None:
    sa.Index(
        name, *edges.c[columns], unique=unique, sqlite_where=flag == sa.true(), postgresql_where=sa.text(flag.name)
    )


_edge_index("running_by_name", edges.c.running, "process", "tool", unique=True)
_edge_index("running_by_urgency", edges.c.running, "urgency", "process", "tool", "machine", "action")
_edge_index("running_by_machine", edges.c.running, "machine", "process", "tool")
_edge_index("running_by_assessor", edges.c.running, "process", "assessed_by", "urgency")
_edge_index("unswept_by_end", edges.c.unswept, "ended_at")

# The passes that count, under the names and numbers that they have now.
passes = sa.Table(
    "passes",
    metadata,
    sa.Column("id", Id, primary_key=True),
    *_names(),
    *_place(),
    sa.Column("edge", sa.BigInteger, nullable=False),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("operation", sa.Text),
    sa.Column("age_s", sa.Double),
    sa.Column("at", sa.Double, nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Column("call_id", sa.Text),
    # Of the content of a pass that has no id, by which its retry is found.
    sa.Column("digest", sa.LargeBinary),
    sa.Index("passes_by_name", "process", "tool", "edge", "number", unique=True),
    sa.Index("passes_by_process", "process", "received_at"),
    sa.Index("passes_by_machine", "process", "machine", "received_at"),
)
NAMED, UNNAMED = sa.text("passes.call_id IS NOT NULL"), sa.text("passes.digest IS NOT NULL")
_partial_index("passes_by_call", sa.text("call_id IS NOT NULL"), *passes.c["tool_id", "call_id"])
_partial_index("passes_by_digest", sa.text("digest IS NOT NULL"), *passes.c["digest", "edge"])

# The readings and judgements that stand, likewise.
inspections = sa.Table(
    "inspections",
    metadata,
    sa.Column("id", Id, primary_key=True),
    *_names(),
    *_place(),
    sa.Column("edge", sa.BigInteger, nullable=False),
    sa.Column("number", sa.BigInteger, nullable=False),
    sa.Column("posted_after", sa.BigInteger),
    sa.Column("wear_um", sa.Double),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Index("inspections_by_name", "process", "tool", "edge", "number"),
    sa.Index("inspections_by_time", "process", "received_at"),
)

# Where resolving and folding can begin. The one at an edge's beginning has no label, since it holds under any model.
checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("tool_id", sa.BigInteger, nullable=False),
    *_place(),
    sa.Column("label", sa.Text),
    sa.Column("progress", sa.LargeBinary, nullable=False),
    sa.Column("state", sa.LargeBinary, nullable=False),
    sa.PrimaryKeyConstraint("tool_id", *POSITION),
)

# Messages for the webhook that its receiver has yet to take.
outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("message_id", sa.Text, nullable=False),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("due_at", sa.Double, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("payload", sa.Text, nullable=False),
    sa.Index("outbox_by_tool", "process", "tool", "id"),
)


def of_edge(table: sa.Table) -> sa.ColumnElement[bool]:
    """The rows of one edge, which the parameters `of_process`, `of_tool` and `of_edge` name."""
    return sa.and_(*(table.c[name] == sa.bindparam(f"of_{name}") for name in ("process", "tool", "edge")))


def position(table: sa.Table) -> sa.Tuple:
    return sa.tuple_(*table.c[POSITION])


def is_between(table: sa.Table) -> sa.ColumnElement[bool]:
    """The rows of one tool that lie between two positions. `log.between` gives the parameters."""
    after, before = (
        sa.tuple_(*(sa.bindparam(f"{end}_{name}", type_=sa.BigInteger) for name in POSITION))
        for end in ("after", "before")
    )
    return sa.and_(table.c.tool_id == sa.bindparam("tool_id"), position(table) > after, position(table) < before)


def with_entry(table: sa.Table) -> sa.Join:
    """Passes or inspections, each beside its entry in the log."""
    return table.join(events, sa.and_(*(table.c[name] == events.c[name] for name in ("tool_id", *POSITION))))
