"""What happened: the signed ledger, its tables, the file store and queries."""
