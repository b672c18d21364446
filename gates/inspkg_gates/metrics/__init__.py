"""Figures from labels, decisions and scores. Nothing here reads a file."""
