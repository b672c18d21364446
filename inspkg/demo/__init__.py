"""Synthetic parts and a small real model, for the demo."""
