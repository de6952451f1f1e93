"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "edges",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("edge", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("running", sa.Boolean(), nullable=False),
        sa.Column("ended_at", sa.Double()),
        sa.Column("end_reason", sa.Text()),
        sa.Column("unswept", sa.Boolean(), nullable=False),
        sa.Column("last_pass", sa.Integer(), nullable=False),
        sa.Column("last_measured", sa.Integer(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("received_at", sa.Double()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("urgency", sa.Integer(), nullable=False),
        sa.Column("basis", sa.Text(), nullable=False),
        sa.Column("assessment", sa.Text(), nullable=False),
        sa.Column("state", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("edges_by_name", "edges", ["process", "tool", "edge"], unique=True)
    op.create_index(
        "running_by_basis",
        "edges",
        ["process", "basis"],
        sqlite_where=sa.text("running = 1"),
        postgresql_where=sa.text("running"),
    )
    op.create_index(
        "running_by_machine",
        "edges",
        ["machine", "process", "tool"],
        sqlite_where=sa.text("running = 1"),
        postgresql_where=sa.text("running"),
    )
    op.create_index(
        "running_by_name",
        "edges",
        ["process", "tool"],
        unique=True,
        sqlite_where=sa.text("running = 1"),
        postgresql_where=sa.text("running"),
    )
    op.create_index(
        "running_by_urgency",
        "edges",
        ["urgency", "process", "tool", "machine", "action"],
        sqlite_where=sa.text("running = 1"),
        postgresql_where=sa.text("running"),
    )
    op.create_index(
        "unswept_by_end",
        "edges",
        ["ended_at"],
        sqlite_where=sa.text("unswept = 1"),
        postgresql_where=sa.text("unswept"),
    )
    op.create_table(
        "measurements",
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("edge", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("wear_um", sa.Double(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("process", "tool", "edge", "number"),
    )
    op.create_index("measurements_by_time", "measurements", ["process", "received_at"])
    op.create_table(
        "models",
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("registered_at", sa.Double(), nullable=False),
        sa.Column("promotion", sa.Integer()),
        sa.Column("tools", sa.Integer(), nullable=False),
        sa.Column("mae_um", sa.Double()),
        sa.Column("data_hash", sa.Text(), nullable=False),
        sa.Column("verdict", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("version"),
    )
    op.create_table(
        "passes",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("tool", sa.Text(), nullable=False),
        sa.Column("edge", sa.Integer(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("machine", sa.Text(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("digest", sa.LargeBinary(), nullable=False),
        sa.Column("signals", sa.Text()),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("estimate_um", sa.Double()),
        sa.Column("low_um", sa.Double()),
        sa.Column("high_um", sa.Double()),
        sa.Column("answer", sa.Text(), nullable=False),
        sa.Column("observation", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("passes_by_digest", "passes", ["digest", "edge"])
    op.create_index("passes_by_machine", "passes", ["process", "machine", "id"])
    op.create_index("passes_by_name", "passes", ["process", "tool", "edge", "number"], unique=True)
    op.create_index("passes_by_process", "passes", ["process", "id"])
    op.create_table(
        "processes",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("serving", sa.Text(), nullable=False),
        sa.Column("last_registered", sa.Text(), nullable=False),
        sa.Column("rules", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
