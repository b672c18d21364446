"""Reads CSV and Excel tables as people really save them."""
