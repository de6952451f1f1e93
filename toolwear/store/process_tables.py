"""The tables of processes: their rules, their models and their tools."""

import sqlalchemy as sa

from toolwear.store.tables import Id, metadata

processes = sa.Table(
    "processes",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("serving", sa.Text, nullable=False),
    sa.Column("last_registered", sa.Text, nullable=False),
    # The process as JSON, with the rules in force. Apart from the bundle, so that they hold whichever model serves.
    sa.Column("rules", sa.Text, nullable=False),
    # Neither trained nor served. Its history stays.
    sa.Column("removed", sa.Boolean, nullable=False, server_default=sa.false()),
    # What process.yaml said when it was last applied. Null for a process that has no file.
    sa.Column("file_rules", sa.Text),
)

# One row. Every write to `processes` raises it first, which locks out other writers and tells readers to read anew.
registry_revision = sa.Table("registry_revision", metadata, sa.Column("revision", sa.BigInteger, nullable=False))

rule_changes = sa.Table(
    "rule_changes",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("changed_at", sa.Double, nullable=False),
    sa.Column("changed_by", sa.Text),
    sa.Column("key", sa.Text),
    # Set where the change was a promotion or a rollback: the version that served from then on.
    sa.Column("model", sa.Text),
    # Each as `processes.rules`. `before` is null for the change that made the process.
    sa.Column("before", sa.Text),
    sa.Column("after", sa.Text, nullable=False),
    sa.Index("rule_changes_by_process", "process", "id"),
)

# Rows are only added. A tool's latest holds.
tool_list = sa.Table(
    "tool_list",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("tool", sa.Text, nullable=False),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("changed_at", sa.Double, nullable=False),
    sa.Column("changed_by", sa.Text),
    sa.Column("key", sa.Text),
    sa.Index("tool_list_by_tool", "tool", "id"),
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
    sa.Index("models_by_process", "process"),
)

trials = sa.Table(
    "trials",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("started_at", sa.Double, nullable=False),
    sa.Column("started_by", sa.Text),
    sa.Column("key", sa.Text),
    # Set only where an admin ended it.
    sa.Column("ended_at", sa.Double),
    sa.Column("ended_by", sa.Text),
    # The edges that have a place in it, as JSON pairs of tool and edge. Each tool's log has the rest.
    sa.Column("edges", sa.Text, nullable=False),
    sa.Index("trials_by_process", "process", "id"),
)

# From each of these times on, a process's value is measured against the fixed life that it had then.
baseline_resets = sa.Table(
    "baseline_resets",
    metadata,
    sa.Column("id", Id, primary_key=True),
    sa.Column("process", sa.Text, nullable=False),
    sa.Column("changed_at", sa.Double, nullable=False),
    sa.Column("changed_by", sa.Text),
    sa.Column("key", sa.Text),
)
