"""Errors of golden sets, exports and approvals. Every command loads this file, so keep it light."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.references import Release
from inspkg_packager.base.text import listing

if TYPE_CHECKING:
    from inspkg.queries.overdue import Overdue


class ChangedByCompromisedKey(Refused):
    """The thresholds or the golden set cannot be trusted until someone sets them again."""

    def __init__(
        self, inspection: str, what: Literal["thresholds", "golden set"], site: str = ""
    ) -> None:
        where = f" for {site}" if site else ""
        super().__init__(
            f"A compromised key has changed the {what} of {inspection}{where}.",
            f"Check the changes in an audit. Then set the correct {what} again.",
        )
        self.inspection = inspection
        self.what = what
        self.site = site


class NewModelNotConfirmed(Refused):
    """The model or pipeline counts as new, and the export was not marked as a new model."""

    def __init__(self, last: Release, difference: str) -> None:
        super().__init__(
            f"{last.inspection} was not exported. {difference}",
            "If you want to use this model and recipe, export them as a new model. "
            f"If not, extract the model and recipe of {last} from that package.",
        )
        self.last = last


class ChangedDuringGate(Refused):
    """The thresholds, the golden set or the newest version changed during an export."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            f"Someone changed or exported {inspection} while the gate ran.",
            "Check the change in the history. Then export again.",
        )
        self.inspection = inspection


class ChangedSinceGateRun(Refused):
    """An export would not contain what a person has seen in an earlier gate run."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            f"The model, the recipe or the golden set of {inspection} has changed since your gate "
            "run, so nothing was exported.",
            "Run the gate again, and look at its result.",
        )
        self.inspection = inspection


class VersionWasExported(Refused):
    """A file shows that the next version was already exported, before the registry was restored."""

    def __init__(self, path: Path, release: Release) -> None:
        super().__init__(
            f"{path} is already {release}, but the ledger has no record of its export. "
            "The registry was probably restored from an older backup.",
            "An admin must record this package as lost, so that its number is not used twice.",
        )
        self.path = path


class NoImageNamed(BadInput):
    """The caller did not say which changed decisions to accept."""

    def __init__(self) -> None:
        super().__init__(
            "You did not say which changed decisions to accept.",
            "Name the images, or accept every changed decision.",
        )


class NoChangeToAccept(Refused):
    """Every decision of the last gate run is the same as its reference decision."""

    def __init__(self, inspection: str, patterns: Sequence[str] = ()) -> None:
        super().__init__(
            f"Your last gate run of {inspection} has no changed decision left to accept.",
            f"Decisions have changed only for these sites: {listing(patterns)}."
            if patterns
            else "",
        )
        self.inspection = inspection
        self.patterns = patterns


class NoOwnThresholds(BadInput):
    """Decisions were to be accepted for sites that do not have exactly this pattern."""

    def __init__(self, inspection: str, site: str, patterns: Sequence[str]) -> None:
        super().__init__(
            f"{inspection} has no thresholds of its own for {site!r}.",
            f"Give exactly one of its patterns: {listing(patterns)}." if patterns else "",
        )
        self.inspection = inspection


class ThresholdsOverdue(Refused):
    """The end date of a threshold has come, so someone must decide about it before an export."""

    def __init__(self, overdue: Sequence["Overdue"]) -> None:
        super().__init__(
            " ".join(["Nothing was exported.", *(f"{each.message}." for each in overdue)]),
            "End each such threshold, or give it a later date.",
        )
        self.overdue = overdue


class GateRunNeeded(Refused):
    """Changed decisions can be accepted only after this person runs the gate (again)."""

    def __init__(self, inspection: str, cause: str, first_step: str = "") -> None:
        super().__init__(cause, f"{first_step} Run the gate, and look at its result.".strip())
        self.inspection = inspection


class NothingToOptimizeAgainst(GateRunNeeded):
    """A model that does not reproduce its references cannot be compared with its variants."""

    def __init__(self, inspection: str, refusals: Sequence[str]) -> None:
        cause = f"{inspection} must first reproduce its references. {' '.join(refusals)}"
        super().__init__(inspection, cause)


class GateNotRun(GateRunNeeded):
    """This person has not run the gate."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            inspection,
            f"You have not run the gate of {inspection}. A run by another person does not count.",
        )


class GoldenSetReplacedAfterGate(GateRunNeeded):
    """The last gate run used an earlier golden set."""

    def __init__(self, inspection: str) -> None:
        super().__init__(inspection, "The golden set was replaced after your last gate run.")


class ThresholdsChangedAfterGate(GateRunNeeded):
    """The last gate run used other thresholds."""

    def __init__(self, inspection: str) -> None:
        super().__init__(inspection, "The thresholds changed after your last gate run.")


class GateRunHasScoreMismatches(GateRunNeeded):
    """The scores of the last gate run differ from the training tool's scores."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            inspection,
            "In your last gate run, the scores or the boxes did not match the training tool's. "
            "This means that the recipe is wrong, so the decisions cannot be accepted.",
            "Correct the recipe.",
        )


class GateRunHasErrors(GateRunNeeded):
    """Some golden images gave ERROR in the last gate run."""

    def __init__(self, inspection: str) -> None:
        super().__init__(
            inspection, "Your last gate run had ERROR results, and these cannot be accepted."
        )


class MeaningSaysNo(BadInput):
    """The text of an approval says that the package is not approved."""

    def __init__(self, meaning: str) -> None:
        super().__init__(
            f'An approval always allows the package, but your text says no: "{meaning}".',
            "Nothing was signed. To say no, decline the package. To approve it, use other words.",
        )


class DeclineOfOwnWork(Refused):
    """A person wants to decline a package that they have exported, or that has their change."""

    def __init__(self, release: Release) -> None:
        super().__init__(
            f"You cannot decline {release}, because it contains your own work.",
            "To block it permanently, revoke it. Or ask another person to decline it.",
        )
        self.release = release


class AlreadyRevoked(Refused):
    """The package was revoked before."""

    def __init__(self, release: Release) -> None:
        super().__init__(f"{release} is already revoked.")
        self.release = release
