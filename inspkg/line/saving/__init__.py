"""Saving frames beside a result log, within a disk quota."""
