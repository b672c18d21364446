"""The append-only chain of signed entries, and the rules for believing one."""
