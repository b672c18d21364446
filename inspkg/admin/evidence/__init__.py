"""The evidence file for one site and period: writing it, and checking it with no registry."""
