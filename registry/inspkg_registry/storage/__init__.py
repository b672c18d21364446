"""Where a registry keeps things: its database, its tables and its file store."""
