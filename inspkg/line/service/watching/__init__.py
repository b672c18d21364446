"""Inspects the files that a camera drops into a folder."""
