"""Alembic migrations. They load only when a registry is behind `database.SCHEMA`."""
