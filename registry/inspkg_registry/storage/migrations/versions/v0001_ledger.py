"""The ledger and its index."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    """Create the tables, and the triggers that let nobody change or delete an entry."""
    op.create_table(
        "entry",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("hash", sa.String, nullable=False),
        sa.Column("previous", sa.String, nullable=False, unique=True),
        sa.Column("payload", sa.LargeBinary, nullable=False),
        sa.Column("signature", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "entry_index",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        *(sa.Column(name, sa.String, nullable=False) for name in ("kind", "time", "signer")),
        *(sa.Column(name, sa.String) for name in ("inspection", "site", "station", "package")),
        sa.Column("version", sa.Integer),
    )
    for column in ("inspection", "site", "station"):
        op.create_index(f"by_{column}", "entry_index", ["kind", column, "number"])
    op.create_index("by_package", "entry_index", ["kind", "package"])
    # The triggers prevent mistakes. Only the signatures protect against an attacker.
    if op.get_context().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION entry_refuse() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE 'the ledger is append-only'; END $$"
        )
        op.execute(
            "CREATE TRIGGER entry_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON entry "
            "EXECUTE FUNCTION entry_refuse()"
        )
        return
    for act in ("UPDATE", "DELETE"):
        op.execute(
            f"CREATE TRIGGER entry_no_{act.lower()} BEFORE {act} ON entry "
            "BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END"
        )
