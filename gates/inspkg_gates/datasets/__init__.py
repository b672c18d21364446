"""Labeled images: where they come from, what they are part of, and what sets share."""
