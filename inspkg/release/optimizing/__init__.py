"""Looks for a faster way to run a model that makes the same decisions."""
