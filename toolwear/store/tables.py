"""The schema. Times are seconds since 1970. Large columns come last, so that SQLite reads the rest without them."""

import sqlalchemy as sa

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
metadata = sa.MetaData()

edges = sa.Table(
    "edges",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("edge", sa.Integer, nullable=False),
    # Every write checks and raises this, so that any gateway can take any pass.
    sa.Column("revision", sa.Integer, nullable=False),
    # The tool's last edge with passes, until it ends.
    sa.Column("running", sa.Boolean, nullable=False),
    sa.Column("ended_at", sa.Double),
    sa.Column("end_reason", sa.Text),
    # The last pass when it ended, and whether a pass of a later edge ended it in place of a tool change.
    sa.Column("ended_after", sa.Integer),
    sa.Column("superseded", sa.Boolean, nullable=False, server_default=sa.false()),
    # An earlier edge that has gone on cutting since this one's latest pass, so that this one may be mistyped.
    sa.Column("rival_edge", sa.Integer),
    # Whether retention has yet to look at the edge's signals.
    sa.Column("unswept", sa.Boolean, nullable=False),
    # From here to `latest_at`, the fields of `edges.Tally`.
    sa.Column("last_pass", sa.Integer, nullable=False),
    sa.Column("last_measured", sa.Integer, nullable=False),
    sa.Column("last_call_id", sa.Text),
    sa.Column("last_noted", sa.Integer, nullable=False, server_default="-1"),
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("age_s", sa.Double),
    sa.Column("aged_pass", sa.Integer, nullable=False, server_default="0"),
    sa.Column("started_at", sa.Double),
    sa.Column("received_at", sa.Double),
    sa.Column("latest_pass", sa.Integer, nullable=False, server_default="0"),
    sa.Column("latest_at", sa.Double),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("urgency", sa.Integer, nullable=False),
    sa.Column("basis", sa.Text),
    sa.Column("change_in_passes", sa.Integer),
    sa.Column("change_in_s", sa.Double),
    # The model version and the rules that the assessment and the state come from.
    sa.Column("assessed_by", sa.Text, nullable=False),
    sa.Column("assessment", sa.Text, nullable=False),
    sa.Column("state", sa.LargeBinary, nullable=False),
    sa.Index("edges_by_name", "process", "tool", "edge", unique=True),
    sa.Index("edges_by_end", "ended_at"),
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

# Where a pass now belongs is in its columns, since undoing moves it. Its observation and its answer never change.
# A voided pass leaves this table for the journal.
passes = sa.Table(
    "passes",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("edge", sa.Integer, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("age_s", sa.Double),
    sa.Column("received_at", sa.Double, nullable=False),
    # The caller's `id`, and the edge that the pass first went to.
    sa.Column("call_id", sa.Text),
    sa.Column("first_edge", sa.Integer),
    # Of the parsed values, process, tool and number included.
    sa.Column("digest", sa.LargeBinary, nullable=False),
    # The key in the archive. Null with no signals, and once retention has removed them.
    sa.Column("signals", sa.Text),
    # Null with no signals, and in passes from before schema 0002, which were at the rate of their model's process.
    sa.Column("sample_rate_hz", sa.Double),
    sa.Column("model", sa.Text, nullable=False),
    # The answer's. After a correction, this and `shadow_action` are what it would have been without the mistake.
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("basis", sa.Text),
    # What the model would have advised, where the fixed life did.
    sa.Column("shadow_action", sa.Text),
    sa.Column("estimate_um", sa.Double),
    sa.Column("low_um", sa.Double),
    sa.Column("high_um", sa.Double),
    sa.Column("answer", sa.Text, nullable=False),
    # As JSON, the settings and indicators that came with the pass and that its model didn't know.
    sa.Column("extras", sa.Text),
    # An Observation as JSON, as it came: pass 0 if the server was to number it.
    sa.Column("observation", sa.LargeBinary, nullable=False),
    sa.Index("passes_by_name", "process", "tool", "edge", "number", unique=True),
    sa.Index("passes_by_digest", "digest", "edge"),
    sa.Index("passes_by_process", "process", "id"),
    sa.Index("passes_by_machine", "process", "machine", "id"),
)

# A query that is to use one of these partial indexes must spell its condition out.
NAMED = sa.text("call_id IS NOT NULL")
CONDEMNING = sa.text("action = 'change_now'")
CONDEMNING_IN_SHADOW = sa.text("shadow_action = 'change_now'")


def _pass_index(name: str, where: sa.TextClause, *columns: str, unique: bool = False) -> None:
    sa.Index(name, *passes.c["process", "tool", *columns], unique=unique, sqlite_where=where, postgresql_where=where)


_pass_index("passes_by_call", NAMED, "call_id", unique=True)
_pass_index("passes_condemning", CONDEMNING, "edge", "number")
_pass_index("passes_condemning_in_shadow", CONDEMNING_IN_SHADOW, "edge", "number")

measurements = sa.Table(
    "measurements",
    metadata,
    sa.Column("process", sa.Text, primary_key=True),
    sa.Column("tool", sa.Text, primary_key=True),
    sa.Column("edge", sa.Integer, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("wear_um", sa.Double, nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Column("confirmed", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Column("posted_after", sa.Integer),
    # The reply's action, if the edge was running, and whether the fold doubts the reading.
    sa.Column("action", sa.Text),
    sa.Column("doubted", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("measurements_by_time", "process", "received_at"),
)

judgements = sa.Table(
    "judgements",
    metadata,
    sa.Column("process", sa.Text, primary_key=True),
    sa.Column("tool", sa.Text, primary_key=True),
    sa.Column("edge", sa.Integer, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("judged", sa.Text, nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Column("posted_after", sa.Integer),
    sa.Column("action", sa.Text),
)

gaps = sa.Table(
    "gaps",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("edge", sa.Integer, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("missed_s", sa.Double),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Index("gaps_by_name", "process", "tool", "edge", "number"),
)

# An edge's state before a pass, so that a late event folds from there and not from the edge's beginning.
checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("edge_id", sa.BigInteger, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("tally", sa.LargeBinary, nullable=False),
    sa.Column("state", sa.LargeBinary, nullable=False),
)

# What was done to each tool, and all that was taken back. Its rows name an edge and a pass as they were numbered then.
journal = sa.Table(
    "journal",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("edge", sa.Integer),
    sa.Column("number", sa.Integer),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("done_at", sa.Double, nullable=False),
    sa.Column("call_id", sa.Text),
    sa.Column("detail", sa.Text, nullable=False),
    sa.Index("journal_by_call", "process", "tool", "kind", "call_id", unique=True),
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
