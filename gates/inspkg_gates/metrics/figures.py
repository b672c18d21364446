"""Counts decisions against labels."""

from collections import Counter
from collections.abc import Mapping, Sequence

from inspkg_gates.metrics.binomial import rate
from inspkg_gates.metrics.curves import Sweep
from inspkg_gates.metrics.items import Item
from inspkg_packager.package.figures import Figures, GroupRates, Label, Rate, Unit
from inspkg_packager.recipe.thresholds import Decision

_LABELS: tuple[Label, ...] = ("good", "defective")
_FEW_VALUES = 20
_ALWAYS = ("lot", "batch", "defect", "view")


def figures_by_unit(items: Mapping[Unit, Sequence[Item]]) -> tuple[Figures, ...]:
    return tuple(figures_of(counted, unit) for unit, counted in items.items())


def figures_of(items: Sequence[Item], unit: Unit) -> Figures:
    pairs = Counter((item.label, item.decision) for item in items)
    confusion = {label: {d: pairs[label, d] for d in Decision} for label in _LABELS}
    good, defective, total = confusion["good"], confusion["defective"], len(items)
    passed, rejected = (good[d] + defective[d] for d in (Decision.OK, Decision.NG))
    caught, defects = defective[Decision.NG], sum(defective.values())
    right = good[Decision.OK] + caught
    groups, ungrouped = _groups(items, unit)
    return Figures(
        unit,
        confusion,
        *_three_rates(items),
        errors=rate(good[Decision.ERROR] + defective[Decision.ERROR], total),
        automatic_yield=rate(right, total),
        automatic_accuracy=rate(right, passed + rejected),
        accepted_defective=rate(defective[Decision.OK], passed),
        precision=_share(caught, rejected),
        recall=_share(caught, defects),
        f1=_share(2 * caught, rejected + defects),
        kappa=_share(
            2 * (caught * total - rejected * defects),
            total * (rejected + defects) - 2 * rejected * defects,
        ),
        auroc=Sweep.of(items).auroc,
        groups=groups,
        ungrouped=ungrouped,
    )


def _three_rates(items: Sequence[Item]) -> tuple[Rate, Rate, Rate]:
    defective = sum(item.label == "defective" for item in items)
    return (
        rate(sum(item.escape for item in items), defective),
        rate(sum(item.false_reject for item in items), len(items) - defective),
        rate(sum(item.review for item in items), len(items)),
    )


def _groups(items: Sequence[Item], unit: Unit) -> tuple[tuple[GroupRates, ...], tuple[str, ...]]:
    members: dict[tuple[str, str], list[Item]] = {}
    for item in items:
        view = {("view", item.view)} if item.view and unit == "image" else set()
        for group in item.groups | view:
            members.setdefault(group, []).append(item)
    # A column with a value of its own for most items, such as a time, is no grouping.
    values = Counter(column for column, _ in members)
    most = max(_FEW_VALUES, len(items) / 2)
    ungrouped = tuple(sorted(c for c, count in values.items() if count > most and c not in _ALWAYS))
    groups = [
        GroupRates(column, value, *_three_rates(inside))
        for (column, value), inside in sorted(members.items(), key=lambda pair: pair[0])
        if column not in ungrouped
    ]
    rates = ("escapes", "false_rejects", "reviews")
    return tuple(
        sorted(groups, key=lambda g: [-(getattr(g, r).rate or 0) for r in rates])
    ), ungrouped


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
