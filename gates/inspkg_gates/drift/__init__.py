"""Reads a line's result logs, and tests whether its scores or decisions have moved."""
