"""Generates example images and a small real model, for the demo."""
