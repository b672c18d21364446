"""Learns from a line's results: drift, its causes, and operators' feedback."""
