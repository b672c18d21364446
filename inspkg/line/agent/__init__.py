"""Runs at a line PC, and keeps its station and the registry up to date with each other."""
