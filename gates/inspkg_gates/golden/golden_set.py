"""A golden set, and the rules for changing its reference decisions. No disk access."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from inspkg_gates.datasets.samples import Sample, SampleSet
from inspkg_packager.base.errors import BadInput, Refused
from inspkg_packager.base.text import counted, listing
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_packager.recipe.thresholds import Decision


class GoldenSet(SampleSet, frozen=True):
    model: str | None  # the fingerprint of the model files that the scores belong to
    score_keys: dict[str, float]  # and the recipe's score keys at that time

    def lost_in(self, new: "GoldenSet") -> list[str]:
        """Defects that this set catches and the new one drops, relabels or passes."""
        still_caught = {sample.sha256 for sample in new.samples if sample.caught}
        return [s.image for s in self.samples if s.caught and s.sha256 not in still_caught]

    def dropped_in(self, new: "GoldenSet") -> list[str]:
        """Good images that this set passes, and that the new one drops or relabels."""
        still_good = {sample.sha256 for sample in new.samples if sample.label == "good"}
        return [sample.image for sample in self._passed() if sample.sha256 not in still_good]

    def no_longer_passed_in(self, new: "GoldenSet") -> list[str]:
        """Good images that this set passes, and whose reference the new one makes NG or REVIEW."""
        passed = {sample.sha256 for sample in self._passed()}
        good = (sample for sample in new.samples if sample.label == "good")
        return [s.image for s in good if s.sha256 in passed and s.decision != Decision.OK]

    def _passed(self) -> list[Sample]:
        return [s for s in self.samples if s.label == "good" and s.decision == Decision.OK]

    def redecided_in(self, new: "GoldenSet") -> list[str]:
        """Images whose reference the new set changes, as when it forgets what was accepted."""
        references = {sample.sha256: sample.decision for sample in self.samples}
        return [s.image for s in new.samples if references.get(s.sha256, s.decision) != s.decision]

    def unaccepted(self, evidence: Evidence) -> list[Outcome]:
        """The gate run's decisions that differ from today's references."""
        references = {sample.sha256: sample.decision for sample in self.samples}
        outcomes = (replace(o, reference=references[o.sha256]) for o in evidence.outcomes)
        return [outcome for outcome in outcomes if outcome.changed]

    def accepting(self, outcomes: Iterable[Outcome]) -> "GoldenSet":
        decisions = {outcome.sha256: outcome.decision for outcome in outcomes}
        samples = (replace(s, decision=decisions.get(s.sha256, s.decision)) for s in self.samples)
        return replace(self, samples=tuple(samples))


def choose_changes(
    changes: Sequence[Outcome], names: Sequence[str], everything: bool, escapes: int | None
) -> list[Outcome]:
    """The changes that someone has knowingly accepted."""
    named = resolve_names(names, [c.image for c in changes], "changed in the last gate run")
    chosen = [change for change in changes if everything or change.image in named]
    require_names([c.image for c in chosen if c.escaped_in_the_field], named)
    new_escapes = [change.image for change in chosen if change.new_escape]
    require_consent(new_escapes, named, escapes, "would pass as OK from now on")
    return chosen


def require_names(from_the_line: Sequence[str], named: Collection[str]) -> None:
    if unnamed := [image for image in from_the_line if image not in named]:
        raise Refused(
            f"These defects came from the line, and would be given up: {listing(unnamed, 30)}.",
            "If you mean it, name each of them; a number will not do.",
        )


def require_consent(
    escapes: Sequence[str], named: Collection[str], count: int | None, fate: str
) -> None:
    """Giving up a caught defect takes its name, or the exact number of all of them."""
    if count == len(escapes) or (count is None and set(escapes) <= set(named)):
        return
    if not escapes:
        raise Refused(f"--escapes says {count}, but there are none.", "Leave it out.")
    raise Refused(
        f"{counted(len(escapes), 'defective image')} that the reference catches {fate}: "
        f"{listing(escapes, 30)}.",
        f"If you mean it, name each of them, or give --escapes {len(escapes)}.",
    )


def require_drop_count(dropped: Sequence[str], count: int | None) -> None:
    """Without its good images, the gate cannot see a threshold that rejects them."""
    if (count or 0) == len(dropped):
        return
    if not dropped:
        raise Refused(f"--drop says {count}, but no good image leaves the set.", "Leave it out.")
    raise Refused(
        f"{counted(len(dropped), 'good image')} that the reference passes would be dropped or "
        f"relabeled: {listing(dropped)}.",
        f"Is the table or folder complete? If you mean it, give --drop {len(dropped)}.",
    )


def resolve_names(typed: Sequence[str], images: Sequence[str], that: str) -> set[str]:
    """An image may be given as it was listed, or by its file name if that is unique."""
    found = set()
    for name in (name.replace("\\", "/") for name in typed):
        matches = [i for i in images if i == name] or [
            i for i in images if PurePosixPath(i).name == name or name.endswith(f"/{i}")
        ]
        if not matches:
            raise BadInput(f"{name} is not among the images that {that}.")
        if len(matches) > 1:
            raise BadInput(f"{name} could be any of {listing(matches)}.", "Give it in full.")
        found.add(matches[0])
    return found
