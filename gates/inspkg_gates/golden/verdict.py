"""The gate's verdict, from scores that are already known. No disk access.

The gate refuses a set with only one label, any ERROR, any score or box that differs from its
reference, any changed decision, and any [gate] limit that is not met. The only ERROR that it allows
is a defective image that the frame check stops, such as a black frame.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from inspkg_gates.datasets.parts import with_parts
from inspkg_gates.datasets.samples import Sample
from inspkg_gates.frames.check import with_frame_check
from inspkg_gates.golden.box_check import BoxCheck
from inspkg_gates.metrics.items import Item, groups_of
from inspkg_gates.metrics.limits import check_limits
from inspkg_packager.base.text import counted
from inspkg_packager.package.evidence import Outcome, Score
from inspkg_packager.package.figures import Figures, Speed
from inspkg_packager.package.frames import Profiles
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.schema import GateLimits, PartSpec
from inspkg_packager.recipe.thresholds import Decision


def outcomes_of(
    samples: Sequence[Sample],
    scores: Mapping[str, Score],
    rule: Rule,
    spec: PartSpec,
    *,
    frames: Profiles | None = None,
    check_scores: bool = False,
) -> tuple[Outcome, ...]:
    """Decide each sample as the line would, with the frame check if `frames` are given."""

    def outcome(sample: Sample) -> Outcome:
        score = with_frame_check(scores[sample.sha256], frames or {}, sample.view)
        decision = rule.decide(score)
        has_limits = rule.limits and decision != Decision.ERROR
        return Outcome(
            image=sample.image,
            sha256=sample.sha256,
            label=sample.label,
            part=sample.part,
            view=sample.view,
            groups=groups_of(sample.groups, sample.defect),
            reference=sample.decision,
            reference_score=sample.score if check_scores else None,
            decision=decision,
            score=score,
            measured=rule.measured(score) if has_limits else {},
            cause=rule.cause(score, decision) if has_limits else None,
        )

    return tuple(map(outcome, with_parts(samples, spec)))


def items_of(outcomes: Sequence[Outcome]) -> list[Item]:
    """Return the outcomes as items that the metrics can count."""
    return [
        Item(
            name=outcome.image,
            label=outcome.label,
            decision=outcome.decision,
            score=_valid_score(outcome),
            part=outcome.part,
            view=outcome.view,
            groups=outcome.groups,
        )
        for outcome in outcomes
    ]


def _valid_score(outcome: Outcome) -> float | None:
    """With limits, the score does not say which image is worse, so it gives no ranking."""
    return None if outcome.score.error or outcome.measured else outcome.score.value


def errors_to_fix(outcomes: Sequence[Outcome], figures: Figures) -> int:
    """Count the items that gave ERROR, except defective ones that only the frame check stops."""

    def item(outcome: Outcome) -> str:
        return (outcome.part if figures.unit == "part" else None) or outcome.sha256

    refused = {item(o) for o in outcomes if o.rightly_refused}
    failed = {item(o) for o in outcomes if o.failed}
    return figures.errors.count - len(refused - failed)


def score_mismatches(outcomes: Sequence[Outcome], limits: GateLimits) -> list[Outcome]:
    """Return the outcomes whose score differs too much from the training tool's score."""
    return [
        outcome
        for outcome in outcomes
        if outcome.reference_score is not None
        and (value := outcome.score.of_model.value) is not None
        and not limits.reproduces(outcome.reference_score, value)
    ]


def box_mismatches(
    samples: Sequence[Sample], scores: Mapping[str, Score], check: BoxCheck
) -> dict[str, str]:
    """Return the first difference for each image whose boxes are not the training tool's."""
    differences = {
        sample.image: check.difference(sample.tool_boxes, scores[sample.sha256])
        for sample in samples
        if sample.tool_boxes is not None
    }
    return {image: difference for image, difference in differences.items() if difference}


def refusals(
    outcomes: Sequence[Outcome],
    figures: Figures,
    limits: GateLimits,
    speed: Speed | None,
    wrong_boxes: Collection[str] = (),
) -> Iterator[str]:
    """Yield each reason why the gate refuses. If there is none, the gate passes."""
    for label, decisions in figures.confusion.items():
        if not any(decisions.values()):
            yield (
                f"The golden set has no {label} {figures.unit}. "
                f"The gate needs both good and defective {figures.unit}s."
            )
    if errors := sum(o.failed for o in outcomes):
        yield f"{counted(errors, 'image')} gave ERROR."
    elif broken := errors_to_fix(outcomes, figures):
        yield f"{counted(broken, 'part')} gave ERROR, because the views do not match the recipe."
    if off := score_mismatches(outcomes, limits):
        yield (
            f"{counted(len(off), 'score')} differed from the training tool's by more than "
            f"{limits.score_tolerance}."
        )
    if wrong_boxes:
        yield (
            f"In {counted(len(wrong_boxes), 'image')}, the boxes differed from the training tool's."
        )
    if changed := [o for o in outcomes if o.changed and o.decision != Decision.ERROR]:
        escapes = sum(o.new_escape for o in changed)
        count = counted(len(changed), "decision")
        yield f"{count} changed from the reference, with {counted(escapes, 'new escape')}."
    yield from (str(check) for check in check_limits(figures, limits, speed) if not check.met)
