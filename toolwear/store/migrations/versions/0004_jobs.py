"""The runs of retraining and backup, news for people, and pauses of receivers."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "job_runs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("job", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("alive_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.Column("every_s", sa.Double(), nullable=False),
        sa.Column("error", sa.Text()),
    )
    op.create_index("job_runs_by_job", "job_runs", ["job", "id"])
    op.create_table(
        "notifications",
        sa.Column("receiver", sa.Text(), primary_key=True),
        sa.Column("subject", sa.Text(), primary_key=True),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.Column("sent", sa.Boolean(), nullable=False),
    )
    op.create_table(
        "receivers",
        sa.Column("receiver", sa.Text(), primary_key=True),
        sa.Column("paused_until", sa.Double(), nullable=False),
    )
