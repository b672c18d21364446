"""Summarizes the results of a line, and tests whether its scores or decisions have moved."""
