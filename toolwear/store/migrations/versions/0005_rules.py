"""The history of rules, with who changed them, and the tool list."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

Id = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.add_column("processes", sa.Column("file_rules", sa.Text()))
    op.execute("UPDATE processes SET file_rules = rules")
    op.create_table("registry_revision", sa.Column("revision", sa.BigInteger(), nullable=False))
    op.execute("INSERT INTO registry_revision VALUES (0)")
    op.create_table("tool_list", *_of_a_change(), sa.Column("tool", sa.Text(), nullable=False))
    op.create_table(
        "rule_changes",
        *_of_a_change(),
        sa.Column("model", sa.Text()),
        sa.Column("before", sa.Text()),
        sa.Column("after", sa.Text(), nullable=False),
    )
    op.create_index("tool_list_by_tool", "tool_list", ["tool", "id"])
    op.create_index("rule_changes_by_process", "rule_changes", ["process", "id"])
    op.create_index("models_by_process", "models", ["process"])
    op.create_index("edges_by_tool", "edges", ["tool", "id"])
    # A process began with its first model. Each of its former rules gave way to the next, and the last to today's.
    into = """INSERT INTO rule_changes (process, changed_at, changed_by, "before", "after")"""
    former = "SELECT f.rules FROM former_rules f WHERE f.process = p.name"
    op.execute(f"""
        {into} SELECT p.name, coalesce((SELECT min(registered_at) FROM models WHERE process = p.name), 0),
            'process.yaml', NULL, coalesce(({former} ORDER BY f.id LIMIT 1), p.rules)
        FROM processes p ORDER BY p.name
    """)
    op.execute(f"""
        {into} SELECT p.name, old.until,
            'process.yaml', old.rules, coalesce(({former} AND f.id > old.id ORDER BY f.id LIMIT 1), p.rules)
        FROM former_rules old JOIN processes p ON p.name = old.process ORDER BY old.id
    """)
    op.drop_table("former_rules")


def _of_a_change() -> list[sa.Column]:
    return [
        sa.Column("id", Id, primary_key=True),
        sa.Column("process", sa.Text(), nullable=False),
        sa.Column("changed_at", sa.Double(), nullable=False),
        sa.Column("changed_by", sa.Text()),
        sa.Column("key", sa.Text()),
    ]
