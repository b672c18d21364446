"""A few golden images travel in the package, to show that another machine decides alike."""

from collections.abc import Sequence
from pathlib import Path

from inspkg_gates.engine.pipeline import Pipeline, on_all_cores
from inspkg_gates.engine.providers import short
from inspkg_gates.engine.runtime import RUNTIME, on_provider, processor
from inspkg_gates.frames.check import with_frame_check
from inspkg_gates.images.decoding import read_image_file
from inspkg_packager.base.errors import BadInput, EnvironmentFailure, Refused
from inspkg_packager.package.evidence import Outcome, Score
from inspkg_packager.package.manifest import SelfTestImage
from inspkg_packager.package.rule import GRADES, Rule
from inspkg_packager.package.verification import Package
from inspkg_packager.recipe.thresholds import levels


def choose_images(outcomes: Sequence[Outcome], rule: Rule) -> list[Outcome]:
    """Of each label: the two nearest a threshold, which flip first, and the clearest case."""

    def margin(outcome: Outcome) -> float:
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
    """The pipeline of an unpacked package, once it has passed its self-test here.

    With no `provider`, it runs on the one that it was gated with.
    """
    manifest = package.manifest
    failed = f"{package.release} failed its self-test on this machine."
    try:
        runtime = on_provider(manifest.runtime, provider)
        pipeline = Pipeline.load(folder, manifest.recipe, runtime, for_batches=for_batches)
    except (BadInput, EnvironmentFailure) as error:
        raise Refused(f"{failed} {error.cause}", error.next_step) from error
    tests = manifest.self_test

    def scored(test: SelfTestImage) -> Score:
        score = pipeline.score(read_image_file(folder / test.file), package.rule)
        return with_frame_check(score, manifest.frames, test.view)

    scores = on_all_cores(scored, tests) if for_batches else map(scored, tests)
    for test, score in zip(tests, scores, strict=True):
        decision = package.rule.decide(score)
        if score.value is None or (score.error and decision != test.decision):
            raise Refused(f"{failed} {test.image}: {score.error}")
        if decision != test.decision or not manifest.recipe.gate.reproduces(
            test.score, score.value
        ):
            gated = package.evidence.environment
            raise Refused(
                f"{failed} {test.image} gave {decision} ({score.value:.6g}), where the gate had "
                f"{test.decision} ({test.score:.6g}).",
                f"The gate ran onnxruntime {manifest.runtime.onnxruntime} "
                f"({short(gated.provider)}) on {gated.processor}; "
                f"this is {_running_on(runtime.provider)}. "
                "Match the versions, or export on a machine like this.",
            )
    return pipeline


def self_test(package: Package, folder: Path, provider: str | None = None) -> str:
    """Returns what it ran on."""
    return _running_on(load_tested(package, folder, provider).session.get_providers()[0])


def _running_on(provider: str) -> str:
    return f"onnxruntime {RUNTIME.onnxruntime} ({short(provider)}) on {processor()}"
