"""Tests whether two systems differ by more than chance on the same items."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspkg_gates.metrics.binomial import ALPHA, paired_p_value
from inspkg_gates.metrics.items import Item


@dataclass(frozen=True)
class PairedTest:
    """The number of faults that only one of two systems made, and the test's result."""

    only_a: int
    only_b: int
    p_value: float
    significant: bool


def paired_tests(a: Sequence[Item], b: Sequence[Item]) -> dict[str, PairedTest]:
    """Test each kind of fault separately, so that fewer false rejects cannot hide more escapes."""
    tests = {}
    for fault in ("escape", "false_reject", "review", "error"):
        pairs = [(getattr(x, fault), getattr(y, fault)) for x, y in zip(a, b, strict=True)]
        only_a = pairs.count((True, False))
        only_b = pairs.count((False, True))
        p_value = paired_p_value(only_a, only_b)
        tests[f"{fault}s"] = PairedTest(
            only_a=only_a, only_b=only_b, p_value=p_value, significant=p_value < ALPHA
        )
    return tests
