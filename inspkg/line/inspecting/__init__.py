"""Inspects images with a verified package: the Inspector, its result log, and `run`."""
