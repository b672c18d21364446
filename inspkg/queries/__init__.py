"""Answers questions from what the registry has recorded. Nothing here changes anything."""
