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
_ALWAYS_GROUPED = ("lot", "batch", "defect", "view")


def figures_by_unit(items: Mapping[Unit, Sequence[Item]]) -> tuple[Figures, ...]:
    """Return the figures for each unit: images, and parts if there are any."""
    return tuple(figures_of(counted, unit) for unit, counted in items.items())


def figures_of(items: Sequence[Item], unit: Unit) -> Figures:
    """Return the counts and rates of the items, in total and for each group."""
    pairs = Counter((item.label, item.decision) for item in items)
    confusion = {label: {d: pairs[label, d] for d in Decision} for label in _LABELS}
    good = confusion["good"]
    defective = confusion["defective"]
    total = len(items)
    passed = good[Decision.OK] + defective[Decision.OK]
    rejected = good[Decision.NG] + defective[Decision.NG]
    caught = defective[Decision.NG]
    defects = sum(defective.values())
    right = good[Decision.OK] + caught
    groups, ungrouped = _groups(items, unit)
    escapes, false_rejects, reviews = _three_rates(items)
    return Figures(
        unit=unit,
        confusion=confusion,
        escapes=escapes,
        false_rejects=false_rejects,
        reviews=reviews,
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
    """Return the rates of escapes, false rejects and reviews."""
    defective = sum(item.label == "defective" for item in items)
    return (
        rate(sum(item.escape for item in items), defective),
        rate(sum(item.false_reject for item in items), len(items) - defective),
        rate(sum(item.review for item in items), len(items)),
    )


def _groups(items: Sequence[Item], unit: Unit) -> tuple[tuple[GroupRates, ...], tuple[str, ...]]:
    """Return the rates of each group, and the columns that have too many values for groups."""
    members: dict[tuple[str, str], list[Item]] = {}
    for item in items:
        view = {("view", item.view)} if item.view and unit == "image" else set()
        for group in item.groups | view:
            members.setdefault(group, []).append(item)
    # A column with a value of its own for most items, such as a time, is not useful as a group.
    values = Counter(column for column, _ in members)
    most = max(_FEW_VALUES, len(items) / 2)
    ungrouped = tuple(
        sorted(c for c, count in values.items() if count > most and c not in _ALWAYS_GROUPED)
    )
    groups = [
        _group_rates(column, value, inside)
        for (column, value), inside in sorted(members.items(), key=lambda pair: pair[0])
        if column not in ungrouped
    ]
    return tuple(sorted(groups, key=_worst_first)), ungrouped


def _group_rates(column: str, value: str, items: Sequence[Item]) -> GroupRates:
    escapes, false_rejects, reviews = _three_rates(items)
    return GroupRates(
        column=column, value=value, escapes=escapes, false_rejects=false_rejects, reviews=reviews
    )


def _worst_first(group: GroupRates) -> list[float]:
    return [-(each.rate or 0) for each in (group.escapes, group.false_rejects, group.reviews)]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
