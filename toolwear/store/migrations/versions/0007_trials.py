"""Trials of a longer life, and resets of the life that value is measured against."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "trials",
        *_columns("started"),
        sa.Column("ended_at", sa.Double()),
        sa.Column("ended_by", sa.Text()),
        sa.Column("edges", sa.Text(), nullable=False),
    )
    op.create_table("baseline_resets", *_columns("changed"))
    op.create_index("trials_by_process", "trials", ["process", "id"])
    op.create_index("edges_by_process_and_end", "edges", ["process", "ended_at"])


def _columns(done: str) -> list[sa.Column]:
    return [
        sa.Column("id", Id, primary_key=True),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column(f"{done}_at", sa.Double(), nullable=False),
        sa.Column(f"{done}_by", sa.Text()),
        sa.Column("key", sa.Text()),
    ]
