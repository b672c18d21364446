"""Answers from the ledger. A view only reads: it never changes the registry or a station."""
