"""Classifiers. The score is 1 minus the probability of the good classes.

With `multi_label`, it is the highest probability of any class. With `top_class`, it compares the
likeliest defect with the likeliest good class, and is 0.5 where they are equal.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from inspkg_gates.errors import NoResult
from inspkg_gates.families.common.drafting import BLANK, SCALE, Draft, ModelFacts, size_keys, toml
from inspkg_gates.families.common.family import Family, Mistake, Outputs
from inspkg_gates.families.common.tensors import probabilities
from inspkg_gates.families.common.ultralytics import Export
from inspkg_gates.findings.reading import Context, Reading
from inspkg_packager.base.text import counted
from inspkg_packager.package.rule import GRADES
from inspkg_packager.recipe.outputs import Classification


def _read(spec: Classification, outputs: Outputs, context: Context) -> Reading:
    output = outputs[spec.name]
    if output.size != len(spec.classes):
        raise NoResult(
            f"The model's output {spec.name} has {counted(output.size, 'value')}, "
            f"but `classes` in the recipe lists {len(spec.classes)}."
        )
    exclusive = output.size > 1 and not spec.multi_label
    chances = probabilities(output.ravel(), spec.name, spec.values, exclusive=exclusive)
    by_class = dict(zip(spec.classes, chances.tolist(), strict=True))
    defects = {name: chance for name, chance in by_class.items() if name not in spec.good}
    good = [by_class[name] for name in spec.good]
    if spec.top_class:
        defects = {name: p / (p + max(good)) if p else 0.0 for name, p in defects.items()}
    score = max(0.0, 1 - sum(good)) if spec.adds_up else max(defects.values())
    shares = {}
    if (rule := context.rule) and rule.judges_places:
        for grade in GRADES:
            shares[grade] = sum(defects[name] / level for name, level in rule.levels(grade).items())
    return Reading(score, classes=defects, place_shares=shares)


def _recognize(model: ModelFacts) -> Draft | None:
    if not (export := Export.of(model, "classify", ["Classify"])):
        return None
    size = size_keys(export.width, export.height)
    shorter = f"shorter = {export.width}" if export.width == export.height else size
    return Draft(
        source="an ultralytics export",
        steps=[
            f'{{ op = "resize", {shorter}, method = "pillow-bilinear" }},',
            f'{{ op = "center-crop", {size} }},',
            SCALE,
        ],
        output=[
            'task = "classification"',
            f"name = {toml(export.output)}",
            f"classes = {toml(export.classes)}",
            'values = "probabilities"',
            f"good = {BLANK}  # a list of the good classes",
            "# top_class = true  # With reject=0.5, the likeliest class then decides.",
        ],
    )


def _mistakes(spec: Classification) -> Iterator[Mistake]:
    values = "logits" if spec.values == "probabilities" else "probabilities"
    yield f'set values = "{values}"', replace(spec, values=values)
    if len(spec.classes) == 2:
        yield "swap the two `classes`", replace(spec, classes=spec.classes[::-1])
    if len(spec.classes) > 1:
        separate = replace(spec, multi_label=True, good=(), top_class=False)
        yield "set multi_label = true, and remove `good`", separate


FAMILY = Family(read=_read, recognize=_recognize, mistakes=_mistakes)
