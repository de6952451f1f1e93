"""Each machine's status, as its collector reports it."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_table(
        "machines",
        sa.Column("machine", sa.Text(), primary_key=True),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("last_heard_at", sa.Double()),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.Column("detail", sa.Text()),
    )
