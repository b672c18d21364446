"""Measures how well a model decides on labeled images."""
