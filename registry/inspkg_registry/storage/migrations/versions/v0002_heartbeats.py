"""The tables for heartbeats and pending receipts."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    """Create the tables that a server needs."""
    op.create_table(
        "sighting",
        sa.Column("station", sa.String, primary_key=True),
        sa.Column("time", sa.String, nullable=False),
        sa.Column("interval", sa.Float, nullable=False),
        sa.Column("trouble", sa.String),
    )
    op.create_table(
        "parked",
        sa.Column("station", sa.String, primary_key=True),
        sa.Column("site", sa.String, nullable=False),
        sa.Column("invitation", sa.String),
        sa.Column("records", sa.LargeBinary, nullable=False),
    )
