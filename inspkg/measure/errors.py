"""Errors of data sets and tuning. Every command loads this file, so keep it light."""

from collections.abc import Sequence

from inspkg_packager.base.errors import Refused


class DatasetNameTaken(Refused):
    """The inspection already has a set with this name."""

    def __init__(self, inspection: str, name: str) -> None:
        super().__init__(f"{inspection} already has a set called {name}.", "Choose a new name.")
        self.inspection = inspection
        self.name = name


class ThresholdsPerClass(Refused):
    """Tuning is not possible while there are thresholds for single classes."""

    def __init__(self, inspection: str, title: str, names: Sequence[str]) -> None:
        super().__init__(
            f"{title} has thresholds or limits per class, "
            "but tuning changes only the general threshold.",
            "Remove the thresholds and limits per class first.",
        )
        self.inspection = inspection
        self.names = names


class ScoresReversed(Refused):
    """Good items have higher scores than defective items."""

    def __init__(self, auroc: float) -> None:
        super().__init__(
            f"In this set, good items have higher scores than defective items (AUROC {auroc:.3f}).",
            "A higher score must mean a worse item. "
            "Check whether the labels or the classes are swapped.",
        )
        self.auroc = auroc


class GoalNotSupported(Refused):
    """The set cannot give a threshold for any of the requested policies."""

    def __init__(self, dataset: str, goal: str, why: str) -> None:
        super().__init__(f"{dataset} cannot support {goal}. {why}")
        self.dataset = dataset
        self.goal = goal
