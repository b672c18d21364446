"""Errors about line results and feedback. Every command loads this file, so keep it light."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing


class NoSummaries(BadInput):
    """No logs were given, and the registry has no daily summary for the requested days."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            f"The registry has no result of {inspection} to judge.",
            "Give result logs, or first import summaries of them into the registry.",
        )
        self.inspection = inspection


class NoGoldenScores(BadInput):
    """The golden set cannot be the baseline, because the inspection was never exported."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            f"{inspection} has no package, so it has no golden scores.",
            "Export a package, or choose another baseline.",
        )
        self.inspection = inspection


class RowsWithoutPackage(BadInput):
    """Rows of a log name no package, and it matters which package scored them."""

    def __init__(self, file: Path, candidates: Sequence[Release], site: str | None) -> None:
        unknown = f"The registry does not know what {site} ran at their time. " if site else ""
        super().__init__(
            f"{file} has rows that do not say which package scored them. {unknown}"
            f"It may have been {listing(candidates)}, and the answer depends on it.",
            "Name the package." if site else "Name the package, or the site that ran it.",
        )
        self.site = site
        self.file = file
        self.candidates = candidates


class RowsWithoutInspection(BadInput):
    """Rows of a log name no package, and the site ran several inspections."""

    def __init__(self, site: str, inspections: Sequence[str]) -> None:
        super().__init__(
            f"The log names no package, and {site} ran {listing(inspections)}.",
            "Name the inspection that the log belongs to.",
        )
        self.site = site
        self.inspections = inspections


class RowsWithoutSite(BadInput):
    """Rows of a log name no site, so their summary cannot be recorded."""

    def __init__(self) -> None:
        super().__init__("Some rows have no site.", "Name the site that the logs came from.")


class TooManyItemsToJudge(BadInput):
    """A feedback sheet would be too long."""

    def __init__(self, count: int, limit: int) -> None:
        super().__init__(
            f"The sheet would have {count:,} items to judge, but the limit is {limit:,}.",
            "Choose fewer days or fewer sites.",
        )
        self.count = count
        self.limit = limit


class RoleNeeded(BadInput):
    """Feedback would start a new set, but no role was given for the set."""

    def __init__(self, inspection: str, dataset: str) -> None:
        super().__init__(
            f"{inspection} has no set {dataset}.", "To start a new set, give the role of the set."
        )
        self.inspection = inspection
        self.dataset = dataset


class RoleDiffers(BadInput):
    """The given role is not the role that the set already has."""

    def __init__(self, dataset: str, role: str, given: str) -> None:
        super().__init__(
            f"The set {dataset} has the role {role}, not {given}.",
            "A role is needed only for a new set.",
        )
        self.dataset = dataset
        self.role = role
        self.given = given


class LabelConflict(Refused):
    """A verdict contradicts the label that the image has in the set."""

    def __init__(self, dataset: str, images: Sequence[str]) -> None:
        super().__init__(
            f"The set {dataset} has these images with the opposite label: {listing(images)}.",
            "Find out which label is correct. Feedback never changes the label of an image.",
        )
        self.dataset = dataset
        self.images = images


class PartPartlyInSet(Refused):
    """Only some of the judged views of a part are already in the set."""

    def __init__(self, dataset: str, parts: Sequence[str]) -> None:
        super().__init__(
            f"The set {dataset} already has some views of {listing(parts)}, but not all of them.",
            "All views of a part must be added together. Remove the part from the sheet.",
        )
        self.dataset = dataset
        self.parts = parts


class TrainingAndTestOverlap(Refused):
    """An image would be used both for training or tuning, and for testing."""

    def __init__(self, dataset: str, role: str, images: Sequence[str]) -> None:
        super().__init__(
            f"These images are in the set {dataset}, which has the role {role}: {listing(images)}.",
            "A part that is used for training or tuning must not be used for testing. "
            "Remove its verdict from the sheet.",
        )
        self.dataset = dataset
        self.role = role
        self.images = images
