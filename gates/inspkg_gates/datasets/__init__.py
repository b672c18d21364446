"""Sets of labeled images: their parts, and what two sets share."""
