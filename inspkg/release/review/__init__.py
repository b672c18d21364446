"""Compares a package with what the sites run now, for the person who approves or declines it."""
