"""Describes the thresholds of single sites and their end dates, for someone who must sign."""

from collections.abc import Iterator

from inspkg_packager.base.text import listing
from inspkg_packager.package.evidence import Evidence
from inspkg_packager.recipe.thresholds import Decision, as_text


def sentences(evidence: Evidence) -> Iterator[str]:
    """Yield the end dates, and the result for each pattern that has its own thresholds."""
    for name, day in evidence.until.items():
        yield f"The threshold {name} is meant to end on {day}."
    passed = {outcome.sha256 for outcome in evidence.outcomes if outcome.decision == Decision.OK}
    for pattern, own in evidence.sites.items():
        figures = own.figures[0]
        dates = "".join(f", {name} until {day}" for name, day in own.until.items())
        sentence = (
            f"For {pattern} ({as_text(own.thresholds)}{dates}), per {figures.unit}: "
            f"escapes {figures.escapes.count} of {figures.escapes.of} defective, "
            f"false rejects {figures.false_rejects.count} of {figures.false_rejects.of} good, "
            f"sent to review {figures.reviews.count}."
        )
        escapes = (o for o in own.outcomes if o.label == "defective" and o.decision == Decision.OK)
        if only_here := [outcome.image for outcome in escapes if outcome.sha256 not in passed]:
            sentence += f" These defective images pass only there: {listing(only_here)}."
        yield sentence
