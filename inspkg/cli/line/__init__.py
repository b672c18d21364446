"""Commands that a line PC can run with no registry. None of them may load SQL at its start."""
