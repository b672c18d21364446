"""The append-only chain of signed entries, and the rules that decide whether an entry is valid."""
