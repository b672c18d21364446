"""Answers questions from what is on record. Nothing here changes a registry or a station."""
