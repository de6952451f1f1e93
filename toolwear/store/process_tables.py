"""The tables of processes: their rules and their models."""

import sqlalchemy as sa

from toolwear.store.tables import Id, metadata

processes = sa.Table(
    "processes",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("serving", sa.Text, nullable=False),
    sa.Column("last_registered", sa.Text, nullable=False),
    # process.yaml as JSON. It is kept apart from the bundle, so that a new limit holds whichever model serves.
    sa.Column("rules", sa.Text, nullable=False),
    # Neither trained nor served. Its history stays.
    sa.Column("removed", sa.Boolean, nullable=False, server_default=sa.false()),
)

former_rules = sa.Table(
    "former_rules",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("until", sa.Double, nullable=False),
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
