"""Finds the events and conditions in a registry that people must be told about."""
