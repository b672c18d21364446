"""Builds the ZIP for Windows PCs that have no Python. The build runs on Linux: `make bundle`."""
