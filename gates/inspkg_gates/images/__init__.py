"""Turns an image file into the tensor that a model needs."""
