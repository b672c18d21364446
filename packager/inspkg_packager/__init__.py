"""Recipes, packages, keys and station folders: all that a rollback needs, with no SQL."""
