"""Runs the golden images in a package, to show that this machine decides as the gate did."""

from collections.abc import Sequence
from math import inf
from pathlib import Path

from inspkg_gates.engine.pipeline import Pipeline, on_all_cores
from inspkg_gates.engine.providers import short
from inspkg_gates.engine.runtime import RUNTIME, on_provider, processor
from inspkg_gates.errors import SelfTestFailed
from inspkg_gates.frames.check import with_frame_check
from inspkg_gates.images.files import read_image_file
from inspkg_packager.base.errors import BadInput, EnvironmentFailure
from inspkg_packager.package.evidence import Outcome, Score
from inspkg_packager.package.manifest import SelfTestImage
from inspkg_packager.package.rule import GRADES, Rule
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.thresholds import Decision, levels

_SIZE_TOLERANCE = 0.05  # On another processor, a few pixels at the edge of a mask may differ.


def choose_images(outcomes: Sequence[Outcome], rule: Rule) -> list[Outcome]:
    """Choose the self-test images.

    For each label, these are the clearest image and the two images nearest to a threshold, whose
    decisions would change first.
    """

    def margin(outcome: Outcome) -> float:
        if rule.limits:
            gaps = (
                abs(outcome.measured.get(limit.name, inf) - limit.value) / (limit.value or 1)
                for limit in rule.limits
            )
            return min(abs(rule.share(outcome.score, Decision.NG) - 1), *gaps)
        if rule.uses_shares:
            return min(abs(rule.share(outcome.score, grade) - 1) for grade in GRADES)
        return min(abs((outcome.score.value or 0.0) - level) for level in levels(rule.thresholds))

    chosen = {}
    for label, clearest in (("good", min), ("defective", max)):
        labeled = [o for o in outcomes if o.label == label]
        decided = [o for o in labeled if not o.rightly_refused]
        group = sorted(decided or labeled, key=margin)
        for outcome in (*group[:2], clearest(group, key=lambda o: o.score.value or 0.0)):
            chosen[outcome.sha256] = outcome
    return list(chosen.values())


def load_tested(
    package: Package, folder: Path, provider: str | None = None, *, for_batches: bool = False
) -> Pipeline:
    """Load an unpacked package, run its self-test, and return its pipeline.

    Without a `provider`, the package uses the provider that it was gated with.
    """
    manifest = package.manifest
    try:
        runtime = on_provider(manifest.runtime, provider)
        pipeline = Pipeline.load(folder, manifest.recipe, runtime, for_batches=for_batches)
    except (BadInput, EnvironmentFailure) as error:
        raise SelfTestFailed(package.release, error.cause, error.next_step) from error
    tests = manifest.self_test

    def scored(test: SelfTestImage) -> Score:
        score = pipeline.score(read_image_file(folder / test.file), package.rule)
        return with_frame_check(score, manifest.frames, test.view)

    scores = on_all_cores(scored, tests) if for_batches else map(scored, tests)
    for test, score in zip(tests, scores, strict=True):
        _check_result(package, test, score, runtime.provider)
    return pipeline


def _check_result(package: Package, test: SelfTestImage, score: Score, provider: str) -> None:
    """Refuse a decision, a score or a measurement that differs from the gate's."""
    manifest = package.manifest
    decision = package.rule.decide(score)
    if score.value is None or (score.error and decision != test.decision):
        raise SelfTestFailed(package.release, f"{test.image}: {score.error}")
    if decision != test.decision or not manifest.recipe.gate.reproduces(test.score, score.value):
        here = f"{decision} ({score.value:.6g})"
        there = f"{test.decision} ({test.score:.6g})"
    elif name := _differing_measurement(package, test, score):
        here = f"{package.rule.measured(score)[name]:g} for {name}"
        there = f"{test.measured[name]:g}"
    else:
        return
    gated = package.evidence.environment
    raise SelfTestFailed(
        package.release,
        f"{test.image} gave {here} here, but {there} in the gate.",
        f"The gate ran onnxruntime {manifest.runtime.onnxruntime} ({short(gated.provider)}) on "
        f"{gated.processor}. This machine runs {_running_on(provider)}. "
        "Install the same versions here, or export the package on a machine like this one.",
    )


def _differing_measurement(package: Package, test: SelfTestImage, score: Score) -> str | None:
    """Return a limit whose measurement differs by more than the scores' tolerance explains."""
    rule = package.rule
    tolerance = package.manifest.recipe.gate.score_tolerance
    least = rule.measured(score, offset=tolerance)
    most = rule.measured(score, offset=-tolerance)
    for limit in rule.limits:
        gated = test.measured.get(limit.name, least[limit.name])
        slack = 0 if limit.kind.is_count else _SIZE_TOLERANCE * max(gated, limit.value)
        if not least[limit.name] - slack <= gated <= most[limit.name] + slack:
            return limit.name
    return None


def self_test(package: Package, folder: Path, provider: str | None = None) -> str:
    """Run the self-test of a package, and return a description of what it ran on."""
    return _running_on(load_tested(package, folder, provider).session.get_providers()[0])


def _running_on(provider: str) -> str:
    return f"onnxruntime {RUNTIME.onnxruntime} ({short(provider)}) on {processor()}"
