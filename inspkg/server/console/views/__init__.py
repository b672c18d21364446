"""Gathers the values that each page of the console shows.

A view first takes in new receipts with `collect_receipts`, which changes no station. After that
step it only reads.
"""

from typing import Any

PageValues = dict[str, Any]
