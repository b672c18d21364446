"""Commands that measure a model on labeled images."""
