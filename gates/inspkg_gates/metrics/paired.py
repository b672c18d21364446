"""Two systems on the same items: is the difference more than chance?"""

from collections.abc import Sequence
from dataclasses import dataclass

from inspkg_gates.metrics.binomial import ALPHA, paired_p_value
from inspkg_gates.metrics.items import Item


@dataclass(frozen=True)
class PairedTest:
    only_a: int
    only_b: int
    p_value: float
    significant: bool


def paired_tests(a: Sequence[Item], b: Sequence[Item]) -> dict[str, PairedTest]:
    """Each kind of fault apart: fewer false rejects must not hide more escapes."""
    tests = {}
    for fault in ("escape", "false_reject", "review", "error"):
        pairs = [(getattr(x, fault), getattr(y, fault)) for x, y in zip(a, b, strict=True)]
        only_a, only_b = pairs.count((True, False)), pairs.count((False, True))
        p_value = paired_p_value(only_a, only_b)
        tests[f"{fault}s"] = PairedTest(only_a, only_b, p_value, p_value < ALPHA)
    return tests
