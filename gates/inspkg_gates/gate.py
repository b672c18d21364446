"""The gate's verdict, from scores that are already known. No disk access.

It refuses a set with one label only, any ERROR, any score that is off its reference, any changed
decision and any missed [gate] limit.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from inspkg_gates.golden import Sample
from inspkg_gates.parts import part_and_view, part_decision
from inspkg_packager.errors import counted
from inspkg_packager.evidence import Label, Outcome, Score, Tally
from inspkg_packager.recipe import GateLimits, PartSpec
from inspkg_packager.thresholds import Decision, Thresholds, decide


def outcomes_of(
    samples: Sequence[Sample],
    scores: Mapping[str, Score],
    thresholds: Thresholds,
    check_scores: bool,
) -> tuple[Outcome, ...]:
    def outcome(s: Sample, score: Score) -> Outcome:
        decision = decide(thresholds, score.value, score.classes)
        reference = (s.decision, s.score if check_scores else None)
        return Outcome(s.image, s.sha256, s.label, s.part, s.view, *reference, decision, score)

    return tuple(outcome(sample, scores[sample.sha256]) for sample in samples)


def score_mismatches(outcomes: Sequence[Outcome], limits: GateLimits) -> list[Outcome]:
    return [
        o
        for o in outcomes
        if o.reference_score is not None
        and o.score.value is not None
        and not limits.reproduces(o.reference_score, o.score.value)
    ]


def tallies(outcomes: Sequence[Outcome], spec: PartSpec) -> tuple[Tally, ...]:
    """Per part first, where parts are named, because parts are what ships."""
    images = _tally("image", [(o.label, o.decision) for o in outcomes])
    if not (spec.views or spec.pattern or any(o.part for o in outcomes)):
        return (images,)
    parts: dict[str, list[tuple[str | None, Outcome]]] = {}
    for o in outcomes:
        part, view = o.part, o.view
        if part is None and spec.pattern:
            part, view = part_and_view(spec.pattern, o.image.rpartition("/")[2])
        parts.setdefault(part or o.image, []).append((view, o))
    merged: list[tuple[Label, Decision]] = [
        (
            "defective" if any(o.label == "defective" for _, o in views) else "good",
            part_decision(spec, [(view, o.decision) for view, o in views]),
        )
        for views in parts.values()
    ]
    return _tally("part", merged), images


def refusals(
    outcomes: Sequence[Outcome], tally: Tally, limits: GateLimits, slowest_ms: float | None
) -> Iterator[str]:
    for label, count in (("good", tally.good), ("defective", tally.defective)):
        if not count:
            yield f"The golden set has no {label} {tally.unit}, so it proves too little."
    if errors := sum(o.decision == Decision.ERROR for o in outcomes):
        yield f"{counted(errors, 'image')} gave ERROR."
    elif tally.errors:
        yield f"{counted(tally.errors, 'part')} gave ERROR: their views are not the recipe's."
    if off := score_mismatches(outcomes, limits):
        yield (
            f"{counted(len(off), 'score')} missed the training tool's by more than "
            f"{limits.score_tolerance}."
        )
    if changed := [o for o in outcomes if o.changed and o.decision != Decision.ERROR]:
        escapes = sum(o.new_escape for o in changed)
        yield f"{counted(len(changed), 'decision')} changed, with {counted(escapes, 'new escape')}."
    yield from _missed_limits(tally, limits, slowest_ms)


def _missed_limits(tally: Tally, limits: GateLimits, slowest_ms: float | None) -> Iterator[str]:
    for key, count, of in (
        ("max_escape_rate", tally.escapes, tally.defective),
        ("max_false_reject_rate", tally.false_rejects, tally.good),
        ("max_review_rate", tally.reviews, tally.good + tally.defective),
    ):
        limit = getattr(limits, key)
        if limit is not None and of and count / of > limit:
            rate = f"{count / of:.4f} ({count} of {counted(of, tally.unit)})"
            yield f"{key} is {limit}, but the rate is {rate}."
    if limits.min_defects and tally.defective < limits.min_defects:
        have = counted(tally.defective, f"defective {tally.unit}")
        yield f"min_defects is {limits.min_defects}, but the golden set has {have}."
    if limits.takt_ms and slowest_ms and slowest_ms > limits.takt_ms:
        yield f"takt_ms is {limits.takt_ms:g}, but the slowest {tally.unit} took {slowest_ms:.1f}."


def _tally(unit: Literal["image", "part"], items: Sequence[tuple[Label, Decision]]) -> Tally:
    pairs = Counter(items)
    labels, decisions = Counter(label for label, _ in items), Counter(d for _, d in items)
    return Tally(
        unit,
        good=labels["good"],
        defective=labels["defective"],
        escapes=pairs["defective", Decision.OK],
        false_rejects=pairs["good", Decision.NG],
        reviews=decisions[Decision.REVIEW],
        errors=decisions[Decision.ERROR],
    )
