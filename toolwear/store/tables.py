"""The schema. Times are seconds since 1970. Large columns come last, so that SQLite reads the rest without them."""

import sqlalchemy as sa

REVISION = "0001"
"""The last of the migrations."""

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
metadata = sa.MetaData()

processes = sa.Table(
    "processes",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("serving", sa.Text, nullable=False),
    sa.Column("last_registered", sa.Text, nullable=False),
    # process.yaml as JSON. It is kept apart from the bundle, so that a new limit holds whichever model serves.
    sa.Column("rules", sa.Text, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("version", sa.Text, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("registered_at", sa.Double, nullable=False),
    # The order in which models came to serve. Null for one that never did, or that was rolled back.
    sa.Column("promotion", sa.Integer),
    sa.Column("tools", sa.Integer, nullable=False),
    sa.Column("mae_um", sa.Double),
    sa.Column("data_hash", sa.Text, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
)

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
    # Whether retention has yet to look at the edge's signals.
    sa.Column("unswept", sa.Boolean, nullable=False),
    # 0 with no pass, and -1 with no measurement.
    sa.Column("last_pass", sa.Integer, nullable=False),
    sa.Column("last_measured", sa.Integer, nullable=False),
    # Of the last pass. The machine is empty where none was named.
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("received_at", sa.Double),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("urgency", sa.Integer, nullable=False),
    # The model version and the rules that the assessment and the state come from.
    sa.Column("basis", sa.Text, nullable=False),
    sa.Column("assessment", sa.Text, nullable=False),
    sa.Column("state", sa.LargeBinary, nullable=False),
    sa.Index("edges_by_name", "process", "tool", "edge", unique=True),
)


def _edge_index(name: str, flag: sa.Column, *columns: str, unique: bool = False) -> None:
    sa.Index(
        name, *edges.c[columns], unique=unique, sqlite_where=flag == sa.true(), postgresql_where=sa.text(flag.name)
    )


_edge_index("running_by_name", edges.c.running, "process", "tool", unique=True)
_edge_index("running_by_urgency", edges.c.running, "urgency", "process", "tool", "machine", "action")
_edge_index("running_by_machine", edges.c.running, "machine", "process", "tool")
_edge_index("running_by_basis", edges.c.running, "process", "basis")
_edge_index("unswept_by_end", edges.c.unswept, "ended_at")

passes = sa.Table(
    "passes",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("edge", sa.Integer, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    # Of the parsed values, process, tool and number included.
    sa.Column("digest", sa.LargeBinary, nullable=False),
    # The key in the archive. Null with no signals, and once retention has removed them.
    sa.Column("signals", sa.Text),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("action", sa.Text, nullable=False),
    sa.Column("estimate_um", sa.Double),
    sa.Column("low_um", sa.Double),
    sa.Column("high_um", sa.Double),
    sa.Column("answer", sa.Text, nullable=False),
    # An Observation as JSON.
    sa.Column("observation", sa.LargeBinary, nullable=False),
    sa.Index("passes_by_name", "process", "tool", "edge", "number", unique=True),
    sa.Index("passes_by_digest", "digest", "edge"),
    sa.Index("passes_by_process", "process", "id"),
    sa.Index("passes_by_machine", "process", "machine", "id"),
)

measurements = sa.Table(
    "measurements",
    metadata,
    sa.Column("process", sa.Text, primary_key=True),
    sa.Column("tool", sa.Text, primary_key=True),
    sa.Column("edge", sa.Integer, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("wear_um", sa.Double, nullable=False),
    sa.Column("received_at", sa.Double, nullable=False),
    sa.Index("measurements_by_time", "process", "received_at"),
)


def of_edge(table: sa.Table) -> sa.ColumnElement[bool]:
    """The rows of one edge, which the parameters `of_process`, `of_tool` and `of_edge` name."""
    return sa.and_(*(table.c[name] == sa.bindparam(f"of_{name}") for name in ("process", "tool", "edge")))
