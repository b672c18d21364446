"""How another package would have decided what a line saw."""
