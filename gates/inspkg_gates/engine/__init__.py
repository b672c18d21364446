"""Runs a model on an image. The gate, the self-test and the line all use this code."""
