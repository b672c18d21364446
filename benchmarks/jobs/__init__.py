"""The jobs of speed.py. Each one yields rows of its table."""
