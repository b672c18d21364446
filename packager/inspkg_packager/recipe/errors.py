"""The errors about recipes and thresholds."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.text import listing, suggestion


class RecipeIsDraft(BadInput):
    """A recipe still has values that someone must fill in."""


class ThresholdInRecipe(BadInput):
    """A recipe file contains a threshold, which belongs in the registry."""

    def __init__(self, path: Path, key: str, place: str) -> None:
        where = f" at {place}" if place else ""
        super().__init__(
            f"{path}: unknown key `{key}`{where}.",
            "Thresholds are stored in the registry, not in the recipe. Remove this key.",
        )
        self.path = path
        self.key = key


class UnknownThreshold(BadInput):
    """A threshold has a name that the recipe does not allow."""

    def __init__(self, inspection: str, name: str, known: Sequence[str]) -> None:
        advice = suggestion(name, known)
        kind = name.partition(".")[0]
        if of_classes := [each for each in known if each.startswith(f"{kind}.")]:
            advice = f"The name must end with a class of the recipe. {suggestion('', of_classes)}"
        if "." in name:  # The class may have been removed from the recipe.
            advice += f" If this threshold is already set, remove it with {name}=none."
        super().__init__(f"{inspection} has no threshold called {name}.", advice)
        self.inspection = inspection
        self.name = name


class NoRejectThreshold(BadInput):
    """An inspection does not have the one threshold that is required."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            f"{inspection} has no reject threshold.", "Every inspection needs a reject threshold."
        )
        self.inspection = inspection


class ThresholdOutOfRange(BadInput):
    """A threshold has a value that cannot work with the recipe's scores."""


class LimitNeedsFindings(BadInput):
    """A limit on findings is set for a model that gives none."""

    def __init__(self, name: str, task: str) -> None:
        super().__init__(
            f"{name} counts or measures findings, but a model with the task {task} gives none.",
            "Such a limit needs the task detection or segmentation. "
            f"If the limit is already set, remove it with {name}=none.",
        )
        self.name = name


class NoCalibration(BadInput):
    """A limit is in millimeters, but the recipe does not say how large a pixel is."""

    def __init__(self, name: str, inspection: str) -> None:
        super().__init__(
            f"{name} is in millimeters, but the recipe of {inspection} has no calibration.",
            "Measure the size of one pixel on the part. "
            "Then set mm_per_pixel under [image] in the recipe.",
        )
        self.name = name


class ReviewAboveReject(BadInput):
    """A review threshold is higher than its reject threshold."""

    def __init__(self, name: str, review: float, reject: float) -> None:
        super().__init__(
            f"{name}={review} is above the reject threshold, {reject}.",
            "A score between the review threshold and the reject threshold gives REVIEW. "
            f"Lower the review threshold, or remove it with {name}=none.",
        )
        self.name = name
        self.review = review
        self.reject = reject


class OverlappingPatterns(Refused):
    """Two patterns with their own thresholds match one site."""

    def __init__(self, site: str, patterns: Sequence[str]) -> None:
        super().__init__(
            f"{site} matches several patterns with their own thresholds: {listing(patterns)}.",
            "Remove the thresholds of one pattern, and set them again for patterns that have no "
            "site in common.",
        )
        self.site = site
        self.patterns = patterns
