"""Judgements, gaps, the journal, checkpoints, the outbox and former rules; passes that the server numbers or moves."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _fill_columns()


def _add_columns() -> None:
    op.drop_index("running_by_basis", "edges")
    op.execute("ALTER TABLE edges RENAME COLUMN basis TO assessed_by")
    added: dict[str, list[sa.Column]] = {
        "processes": [_flag("removed")],
        "measurements": [
            _flag("confirmed"),
            sa.Column("posted_after", sa.Integer()),
            sa.Column("action", sa.Text()),
            _flag("doubted"),
        ],
        "edges": [
            sa.Column("ended_after", sa.Integer()),
            _flag("superseded"),
            sa.Column("rival_edge", sa.Integer()),
            sa.Column("last_call_id", sa.Text()),
            sa.Column("last_noted", sa.Integer(), nullable=False, server_default="-1"),
            sa.Column("age_s", sa.Double()),
            sa.Column("aged_pass", sa.Integer(), nullable=False, server_default="0"),
            sa.Column("started_at", sa.Double()),
            sa.Column("latest_pass", sa.Integer(), nullable=False, server_default="0"),
            sa.Column("latest_at", sa.Double()),
            sa.Column("basis", sa.Text()),
            sa.Column("change_in_passes", sa.Integer()),
            sa.Column("change_in_s", sa.Double()),
        ],
        "passes": [
            sa.Column("age_s", sa.Double()),
            sa.Column("call_id", sa.Text()),
            sa.Column("first_edge", sa.Integer()),
            sa.Column("sample_rate_hz", sa.Double()),
            sa.Column("basis", sa.Text()),
            sa.Column("shadow_action", sa.Text()),
            sa.Column("extras", sa.Text()),
        ],
    }
    for table, new_columns in added.items():
        for column in new_columns:
            op.add_column(table, column)
    op.create_index("edges_by_end", "edges", ["ended_at"])
    op.create_index(
        "running_by_assessor",
        "edges",
        ["process", "assessed_by", "urgency"],
        sqlite_where=sa.text("running = 1"),
        postgresql_where=sa.text("running"),
    )
    for name, columns, condition, unique in (
        ("passes_by_call", ["process", "tool", "call_id"], "call_id IS NOT NULL", True),
        ("passes_condemning", ["process", "tool", "edge", "number"], "action = 'change_now'", False),
        ("passes_condemning_in_shadow", ["process", "tool", "edge", "number"], "shadow_action = 'change_now'", False),
    ):
        where = sa.text(condition)
        op.create_index(name, "passes", columns, unique=unique, sqlite_where=where, postgresql_where=where)


def _add_tables() -> None:
    op.create_table(
        "judgements",
        *_tool(),
        sa.Column("edge", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("judged", sa.Text(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("posted_after", sa.Integer()),
        sa.Column("action", sa.Text()),
        sa.PrimaryKeyConstraint("process", "tool", "edge", "number"),
    )
    op.create_table(
        "gaps",
        sa.Column("id", Id, primary_key=True),
        *_tool(),
        sa.Column("edge", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("missed_s", sa.Double()),
        sa.Column("received_at", sa.Double(), nullable=False),
    )
    op.create_index("gaps_by_name", "gaps", ["process", "tool", "edge", "number"])
    op.create_table(
        "checkpoints",
        sa.Column("edge_id", sa.BigInteger(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("tally", sa.LargeBinary(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("edge_id", "number"),
    )
    op.create_table(
        "journal",
        sa.Column("id", Id, primary_key=True),
        *_tool(),
        sa.Column("edge", sa.Integer()),
        sa.Column("number", sa.Integer()),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("done_at", sa.Double(), nullable=False),
        sa.Column("call_id", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False),
    )
    op.create_index("journal_by_call", "journal", ["process", "tool", "kind", "call_id"], unique=True)
    op.create_table(
        "outbox",
        sa.Column("id", Id, primary_key=True),
        sa.Column("message_id", sa.Text(), nullable=False),
        *_tool(),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("payload", sa.Text(), nullable=False),
    )
    op.create_index("outbox_by_tool", "outbox", ["process", "tool", "id"])
    op.create_table(
        "former_rules",
        sa.Column("id", Id, primary_key=True),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("until", sa.Double(), nullable=False),
        sa.Column("rules", sa.Text(), nullable=False),
    )


def _fill_columns() -> None:
    age_s = {
        "sqlite": "json_extract(CAST(observation AS TEXT), '$.pass_.tool_age_s')",
        "postgresql": "CAST(CAST(convert_from(observation, 'UTF8') AS json) #>> '{pass_,tool_age_s}' AS float8)",
    }[op.get_bind().dialect.name]
    basis = "CASE WHEN estimate_um IS NOT NULL THEN 'wear' END"
    op.execute(f"UPDATE passes SET age_s = {age_s}, first_edge = edge, basis = {basis}")
    earlier = f"{_passes_of('measurements')} AND p.received_at <= measurements.received_at"
    op.execute(f"UPDATE measurements SET posted_after = (SELECT coalesce(max(p.number), 0) {earlier})")
    own = _passes_of("edges")
    # With no assessor, each running edge is assessed anew when a gateway starts.
    op.execute(f"""
        UPDATE edges SET
            assessed_by = '',
            ended_after = CASE WHEN ended_at IS NOT NULL THEN last_pass END,
            last_noted = last_measured,
            age_s = (SELECT p.age_s {own} AND p.age_s IS NOT NULL ORDER BY p.number DESC LIMIT 1),
            aged_pass = (SELECT coalesce(max(p.number), 0) {own} AND p.age_s IS NOT NULL),
            started_at = (SELECT min(p.received_at) {own}),
            latest_pass = last_pass,
            latest_at = received_at
    """)


def _passes_of(table: str) -> str:
    return f"FROM passes p WHERE p.process = {table}.process AND p.tool = {table}.tool AND p.edge = {table}.edge"


def _tool() -> list[sa.Column]:
    return [sa.Column("process", sa.Text(), nullable=False), sa.Column("tool", sa.Text(), nullable=False)]


def _flag(name: str) -> sa.Column:
    return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
