"""Judges whether a line's results have moved away from a baseline."""
