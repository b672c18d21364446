"""All that is known about how well something decides on one set, wherever it was measured."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from inspkg_gates.datasets.results import read_results
from inspkg_gates.golden.verdict import errors_to_fix, items_of
from inspkg_gates.metrics.binomial import rate, samples_needed
from inspkg_gates.metrics.figures import figures_by_unit
from inspkg_gates.metrics.items import Item, by_unit
from inspkg_gates.metrics.limits import LimitCheck, check_limits
from inspkg_gates.metrics.localization import Localization, angle_error
from inspkg_gates.metrics.spread import Spread, spread_of
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base.disk import file_sha256
from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_packager.package.figures import Figures, Speed, Unit
from inspkg_packager.package.frames import Profiles
from inspkg_packager.recipe.schema import PartSpec, Recipe
from inspkg_packager.recipe.thresholds import Decision, Thresholds

if TYPE_CHECKING:
    from inspkg.measure.pictures import Picture


USUAL_TARGET = 0.01


@dataclass(frozen=True)
class SampleSize:
    """How many defective items it takes for the upper limit of escapes to reach a target."""

    target: float
    shown: bool
    decided: int  # defective items with a valid result
    with_no_escape: int | None
    with_these_escapes: int | None


@dataclass(frozen=True)
class Evaluation:
    subject: str
    dataset: str
    items: Mapping[Unit, Sequence[Item]]  # the headline unit comes first
    thresholds: Thresholds
    recipe: Recipe | None = None
    fingerprints: Sequence[tuple[str, str]] = ()  # so that a signature is for something definite
    outcomes: Sequence[Outcome] = ()
    speed: Speed | None = None
    localization: Localization | None = None
    angle_error: Spread | None = None
    caveats: Sequence[str] = ()
    earlier_uses: int | None = None
    pictures: Sequence["Picture"] = field(default=(), repr=False)
    frames: Profiles = field(default_factory=dict)

    @classmethod
    def of_evidence(
        cls, subject: str, recipe: Recipe, evidence: Evidence, pictures: Sequence["Picture"]
    ) -> Self:
        return cls(
            subject,
            "golden",
            by_unit(items_of(evidence.outcomes), recipe.part),
            evidence.thresholds,
            recipe,
            [("Golden set", evidence.golden_set), ("Gated on", evidence.environment.processor)],
            evidence.outcomes,
            evidence.speed,
            caveats=evidence.caveats,
            earlier_uses=evidence.earlier_uses,
            pictures=pictures,
            frames=evidence.frames,
        )

    @classmethod
    def of_results(
        cls,
        table: Path,
        options: TableOptions,
        *,
        unit: Unit | None = None,
        thresholds: Thresholds | None = None,
        angle_period: float = 360,
    ) -> Self:
        results = read_results(table, options, thresholds)
        return cls(
            "The results",
            table.name,
            by_unit(results.items, PartSpec(), unit),
            thresholds or {},
            fingerprints=[("Table", f"SHA-256 {file_sha256(table)}")],
            caveats=[
                f"The angle error leaves out {counted(n, 'row')} with no measured angle."
                for n in [results.unmeasured]
                if n
            ],
            angle_error=spread_of([angle_error(*pair, angle_period) for pair in results.angles]),
        )

    @cached_property
    def figures(self) -> tuple[Figures, ...]:
        return figures_by_unit(self.items)

    @property
    def shipped(self) -> Figures:
        """In the unit that ships, whichever is the headline."""
        return next((f for f in self.figures if f.unit == "part"), self.figures[0])

    @property
    def limits(self) -> list[LimitCheck]:
        """With any ERROR, as at the gate, no limit counts as kept."""
        checks = check_limits(self.shipped, self.recipe.gate, self.speed) if self.recipe else []
        if checks and (errors := errors_to_fix(self.outcomes, self.shipped)):
            checks.append(LimitCheck("The limit on ERRORs", 0, f"there are {errors}", False))
        return checks

    @property
    def warnings(self) -> list[str]:
        shipped, found = self.shipped, list(self.caveats)
        if shipped.errors.count:
            found.append(
                f"{counted(shipped.errors.count, shipped.unit)} had no valid result. They count as "
                "neither escapes nor false rejects, and AUROC leaves them out, so those flatter."
            )
        if self.figures[0] is not shipped:
            found.append(
                "Images of one part are not independent, so limits per image are too narrow."
            )
        return found

    @property
    def wrong(self) -> list[Item]:
        """Images, escapes first."""
        return sorted((i for i in self.items["image"] if i.fault), key=lambda i: not i.escape)

    def sample_size(self, target: float | None = None) -> SampleSize:
        if target is None:  # No sample can show a rate of 0, so such a limit is no use here.
            target = (self.recipe and self.recipe.gate.max_escape_rate) or USUAL_TARGET
        escapes, errors = self.shipped.escapes, self.shipped.confusion["defective"][Decision.ERROR]
        decided = rate(escapes.count, escapes.of - errors)
        shown = decided.upper is not None and decided.upper <= target
        needed = (samples_needed(target), samples_needed(target, escapes.count))
        return SampleSize(target, shown, decided.of, *needed)


def model_facts(files: Mapping[str, str]) -> list[tuple[str, str]]:
    return [
        ("Model", f"{name.removeprefix('model/')} {digest[:16]}") for name, digest in files.items()
    ]
