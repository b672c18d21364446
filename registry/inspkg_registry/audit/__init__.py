"""Checks a whole ledger from its first entry."""
