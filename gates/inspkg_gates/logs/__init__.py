"""Finds and reads the result logs of a line."""
