"""The result of measuring on one set: from a gate run, an evaluation or a table of results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from inspkg_gates.golden.verdict import errors_to_fix, items_of
from inspkg_gates.metrics.binomial import rate, samples_needed
from inspkg_gates.metrics.figures import figures_by_unit
from inspkg_gates.metrics.items import Item, by_unit
from inspkg_gates.metrics.limits import LimitCheck, check_limits
from inspkg_gates.metrics.localization import Localization, angle_error
from inspkg_gates.metrics.spread import Spread, spread_of
from inspkg_gates.sources.results import read_results
from inspkg_gates.tables.vocabulary import TableOptions
from inspkg_packager.base.disk import file_sha256
from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import Evidence, Outcome
from inspkg_packager.package.figures import Figures, Speed, Unit
from inspkg_packager.package.frames import Profiles
from inspkg_packager.package.manifest import IGNORE_MASK
from inspkg_packager.recipe.schema import PartSpec, Recipe
from inspkg_packager.recipe.thresholds import Decision, Thresholds

if TYPE_CHECKING:
    from inspkg.measure.pictures import Picture


USUAL_TARGET = 0.01  # the escape rate to prove, if the recipe has no limit
_HASH_DIGITS = 16


@dataclass(frozen=True)
class SampleSize:
    """Says how many defective items are needed to prove that the escape rate meets a target."""

    target: float
    shown: bool  # whether this set is already enough
    decided: int  # defective items with a valid result
    with_no_escape: int | None
    with_these_escapes: int | None


@dataclass(frozen=True)
class Evaluation:
    """Has everything that is known about the decisions on one set."""

    subject: str  # the name of what was measured
    dataset: str
    items: Mapping[Unit, Sequence[Item]]  # the main unit comes first
    thresholds: Thresholds
    recipe: Recipe | None = None
    fingerprints: Sequence[tuple[str, str]] = ()  # identify exactly what a person signs for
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
        """Build an evaluation from the evidence of a gate run."""
        return cls(
            subject=subject,
            dataset="golden",
            items=by_unit(items_of(evidence.outcomes), recipe.part),
            thresholds=evidence.thresholds,
            recipe=recipe,
            fingerprints=[
                ("Golden set", evidence.golden_set),
                ("Tested on", evidence.environment.processor),
            ],
            outcomes=evidence.outcomes,
            speed=evidence.speed,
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
        """Build an evaluation from a table of results. This needs no model and no registry."""
        results = read_results(table, options, thresholds)
        caveats = []
        if results.unmeasured:
            rows = counted(results.unmeasured, "row")
            caveats.append(f"The angle error leaves out {rows} with no measured angle.")
        return cls(
            subject="The results",
            dataset=table.name,
            items=by_unit(results.items, PartSpec(), unit),
            thresholds=thresholds or {},
            fingerprints=[("Table", f"SHA-256 {file_sha256(table)}")],
            caveats=caveats,
            angle_error=spread_of([angle_error(*pair, angle_period) for pair in results.angles]),
        )

    @cached_property
    def figures(self) -> tuple[Figures, ...]:
        """Return the figures for each unit, with the main unit first."""
        return figures_by_unit(self.items)

    @property
    def main_figures(self) -> Figures:
        """Return the figures per part if there are parts, because a customer receives parts."""
        return next((each for each in self.figures if each.unit == "part"), self.figures[0])

    @property
    def limits(self) -> list[LimitCheck]:
        """Check the recipe's limits. As at the gate, any ERROR adds a check that fails."""
        checks = (
            check_limits(self.main_figures, self.recipe.gate, self.speed) if self.recipe else []
        )
        if checks and (errors := errors_to_fix(self.outcomes, self.main_figures)):
            checks.append(
                LimitCheck(
                    key="The limit on ERRORs", limit=0, found=f"there are {errors}", met=False
                )
            )
        return checks

    @property
    def warnings(self) -> list[str]:
        """List the reasons why the figures may look better than they are."""
        figures = self.main_figures
        found = list(self.caveats)
        if figures.errors.count:
            found.append(
                f"{counted(figures.errors.count, figures.unit)} had no valid result. Such items "
                "are not counted as escapes or false rejects, and AUROC leaves them out. "
                "So these results are too optimistic."
            )
        if self.figures[0] is not figures:
            found.append(
                "Images of one part are not independent, so the confidence limits per image "
                "are too narrow."
            )
        return found

    @property
    def wrong(self) -> list[Item]:
        """List the images with a wrong decision, with the escapes first."""
        wrong = [item for item in self.items["image"] if item.fault]
        return sorted(wrong, key=lambda item: not item.escape)

    def sample_size(self, target: float | None = None) -> SampleSize:
        """Say how many defective items are needed to prove an escape rate of at most `target`."""
        if target is None:  # No sample can prove a rate of 0, so a limit of 0 is not used here.
            target = (self.recipe and self.recipe.gate.max_escape_rate) or USUAL_TARGET
        escapes = self.main_figures.escapes
        errors = self.main_figures.confusion["defective"][Decision.ERROR]
        decided = rate(escapes.count, escapes.of - errors)
        return SampleSize(
            target=target,
            shown=decided.upper is not None and decided.upper <= target,
            decided=decided.of,
            with_no_escape=samples_needed(target),
            with_these_escapes=samples_needed(target, escapes.count),
        )


def model_facts(files: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return a report row for each model file, with its name and the start of its hash."""
    return [
        ("Ignore mask", digest[:_HASH_DIGITS])
        if name == IGNORE_MASK
        else ("Model", f"{name.removeprefix('model/')} {digest[:_HASH_DIGITS]}")
        for name, digest in files.items()
    ]
