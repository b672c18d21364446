"""A golden set, and the rules for changing its reference decisions. No disk access."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from inspkg_gates.datasets.samples import Sample, SampleSet
from inspkg_gates.errors import (
    DropNotAccepted,
    EscapesNotAccepted,
    LineDefectsNotNamed,
    NoEscapesToAccept,
    NothingToDrop,
)
from inspkg_packager.base.documents import Document
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.text import listing
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_packager.recipe.thresholds import Decision


class SiteReferences(Document, frozen=True):
    """The reference decisions of a pattern of sites, where they are not the common ones."""

    since: int  # the entry that gave the pattern its thresholds. They end if those are removed.
    decisions: dict[str, Decision]  # by each image's SHA-256


class GoldenSet(SampleSet, frozen=True):
    """The labeled images and reference decisions that the gate tests a model on."""

    model: str | None  # the fingerprint of the model files that the scores belong to
    score_keys: dict[str, float]  # and the recipe's score keys at that time
    sites: dict[str, SiteReferences] = {}  # noqa: RUF012 (msgspec copies it)

    def for_sites(self, pattern: str, since: int) -> "GoldenSet":
        """Return the set with the references of a pattern in place of the common ones."""
        return self._with_decisions(self._own_decisions(pattern, since))

    def with_references(
        self, pattern: str, since: int, decisions: Mapping[str, Decision]
    ) -> "GoldenSet":
        """Return a set in which only one pattern has these references."""
        own = SiteReferences(since, {**self._own_decisions(pattern, since), **decisions})
        return replace(self, sites={**self.sites, pattern: own})

    def without_own_references(self, images: Collection[str]) -> "GoldenSet":
        """Return a set in which all sites have the common references for these images' hashes."""
        sites = {
            pattern: replace(
                own, decisions={k: v for k, v in own.decisions.items() if k not in images}
            )
            for pattern, own in self.sites.items()
        }
        return replace(self, sites=sites)

    def _own_decisions(self, pattern: str, since: int) -> dict[str, Decision]:
        own = self.sites.get(pattern)
        return own.decisions if own and own.since == since else {}

    def lost_in(self, new: "GoldenSet") -> list[str]:
        """Return the defects that this set catches, and the new set drops, relabels or passes."""
        still_caught = {sample.sha256 for sample in new.samples if sample.caught}
        return [s.image for s in self.samples if s.caught and s.sha256 not in still_caught]

    def dropped_in(self, new: "GoldenSet") -> list[str]:
        """Return the good images that this set passes, and the new set drops or relabels."""
        still_good = {sample.sha256 for sample in new.samples if sample.label == "good"}
        return [sample.image for sample in self._passed() if sample.sha256 not in still_good]

    def no_longer_passed_in(self, new: "GoldenSet") -> list[str]:
        """Return the good images that this set passes, and the new set makes NG or REVIEW."""
        passed = {sample.sha256 for sample in self._passed()}
        good = (sample for sample in new.samples if sample.label == "good")
        return [s.image for s in good if s.sha256 in passed and s.decision != Decision.OK]

    def _passed(self) -> list[Sample]:
        return [s for s in self.samples if s.label == "good" and s.decision == Decision.OK]

    def redecided_in(self, new: "GoldenSet") -> list[str]:
        """Return the images whose reference the new set changes, such as an accepted one."""
        references = {sample.sha256: sample.decision for sample in self.samples}
        return [s.image for s in new.samples if references.get(s.sha256, s.decision) != s.decision]

    def unaccepted(self, evidence: Evidence) -> list[Outcome]:
        """Return the outcomes of a gate run that differ from the current references."""
        references = {sample.sha256: sample.decision for sample in self.samples}
        outcomes = (replace(o, reference=references[o.sha256]) for o in evidence.outcomes)
        return [outcome for outcome in outcomes if outcome.changed]

    def accepting(self, outcomes: Iterable[Outcome]) -> "GoldenSet":
        """Return a set in which the decisions of these outcomes are the references."""
        return self._with_decisions({outcome.sha256: outcome.decision for outcome in outcomes})

    def _with_decisions(self, decisions: Mapping[str, Decision]) -> "GoldenSet":
        samples = (replace(s, decision=decisions.get(s.sha256, s.decision)) for s in self.samples)
        return replace(self, samples=tuple(samples))


def choose_changes(
    changes: Sequence[Outcome], names: Sequence[str], everything: bool, escapes: int | None
) -> list[Outcome]:
    """Return the changes that the user accepts. New escapes need explicit consent."""
    named = resolve_names(names, [c.image for c in changes], "changed in the last gate run")
    chosen = [change for change in changes if everything or change.image in named]
    require_names([c.image for c in chosen if c.escaped_in_the_field], named)
    new_escapes = [change.image for change in chosen if change.new_escape]
    require_consent(new_escapes, named, escapes, "would get OK")
    return chosen


def require_names(from_the_line: Sequence[str], named: Collection[str]) -> None:
    """Refuse to let a defect from the line pass, unless the user has named it."""
    if unnamed := [image for image in from_the_line if image not in named]:
        raise LineDefectsNotNamed(unnamed)


def require_consent(
    escapes: Sequence[str], named: Collection[str], count: int | None, fate: str
) -> None:
    """Refuse to let caught defects pass, unless the user gave their names or exact number."""
    if count == len(escapes) or (count is None and set(escapes) <= set(named)):
        return
    if not escapes:
        raise NoEscapesToAccept(count)
    raise EscapesNotAccepted(escapes, fate)


def require_drop_count(dropped: Sequence[str], count: int | None) -> None:
    """Refuse to drop good images, unless the user gave their exact number.

    Without these images, the gate cannot notice a threshold that rejects them.
    """
    if (count or 0) == len(dropped):
        return
    if not dropped:
        raise NothingToDrop(count)
    raise DropNotAccepted(dropped)


def resolve_names(typed: Sequence[str], images: Sequence[str], that: str) -> set[str]:
    """Return the images that the user means, each by its path or by a unique file name."""
    found = set()
    for text in typed:
        name = text.replace("\\", "/")
        matches = [image for image in images if image == name]
        if not matches:
            matches = [
                image
                for image in images
                if PurePosixPath(image).name == name or name.endswith(f"/{image}")
            ]
        if not matches:
            raise BadInput(f"{name} is not among the images that {that}.")
        if len(matches) > 1:
            raise BadInput(f"{name} could be any of {listing(matches)}.", "Give the full path.")
        found.add(matches[0])
    return found
