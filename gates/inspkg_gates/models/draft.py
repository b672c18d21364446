"""Drafts a recipe from a model. A value that the model does not give is left as FILL IN."""

import tomllib
from pathlib import Path

from inspkg_gates.engine.fit import FLOATS, INTEGERS
from inspkg_gates.engine.runtime import RUNTIME, open_session
from inspkg_gates.families import NAMES, family_named
from inspkg_gates.families.common.drafting import (
    BLANK,
    MIN_CONFIDENCE,
    Draft,
    ModelFacts,
    size_keys,
    toml,
)
from inspkg_gates.families.common.shapes import TensorShape, fits, shape_text
from inspkg_gates.models.confidence_limit import limit_in_graph
from inspkg_gates.models.graph import Graph
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import inspection_name
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.file import FILL_IN, left_to_fill_in
from inspkg_packager.recipe.schema import RuntimeSpec

_ULTRALYTICS_TASKS = ("detect", "segment", "obb", "classify")
_OPTIONAL = """
# [gate]                    # limits that block an export
# max_escape_rate = 0.01
# max_false_reject_rate = 0.05

# [tiles]                   # for an image that is much larger than the model's input
# width = 640
# height = 640
# overlap = 0.2

# [part]                    # for a part that is photographed several times
# views = ["top", "side"]
# pattern = '(?P<part>.+)_(?P<view>[^_.]+)'

# [metadata]                # free text, stored in the package
# part_number = ""
"""


class _Model:
    def __init__(self, path: Path) -> None:
        self.graph = Graph(path, shown_as=path)
        self.graph.check_data_files()
        session = open_session(path, RuntimeSpec("none"), RUNTIME, threads=1)
        inputs = session.get_inputs()
        images = [i for i in inputs if len(i.shape) in (3, 4)]
        sizes = [i.name for i in inputs if fits(i.shape, (1, 2)) or fits(i.shape, (2,))]
        if len(images) != 1 or len(sizes) > 1 or len(inputs) > 1 + len(sizes):
            taken = listing(f"{i.name} ({shape_text(i.shape)})" for i in inputs)
            raise BadInput(
                f"{path} has these inputs: {taken}. inspkg needs a model with one input for the "
                "image. The model may have one more input, for the image's size."
            )
        self.input = images[0]
        self.size_input = sizes[0] if sizes else None
        self.layout = _layout(self.input.shape)
        fixed = [size if isinstance(size, int) else None for size in self.input.shape]
        by_axis = dict(zip(self.layout, fixed, strict=True)) if self.layout else {}
        self.channels = by_axis.get("c")
        outputs = session.get_outputs()
        self.facts = ModelFacts(
            metadata=self.graph.metadata,
            outputs={o.name: o.shape for o in outputs if o.type in FLOATS},
            integer_outputs={o.name: o.shape for o in outputs if o.type in INTEGERS},
            width=by_axis.get("w"),
            height=by_axis.get("h"),
            built_in_resize=self.graph.built_in_resize(),
            confidence_limit=lambda name, is_list: limit_in_graph(
                self.graph, name, is_box_list=is_list
            ),
        )


def _layout(shape: TensorShape) -> str | None:
    """Return the layout, if only one end of an image's three sizes can be its channels."""
    channels_first = shape[-3] in (1, 3)
    channels_last = shape[-1] in (1, 3)
    if channels_first == channels_last:
        return None
    return ("nchw" if channels_first else "nhwc")[-len(shape) :]


def write_draft(path: Path, model: Path) -> list[str]:
    """Write a new recipe, and return the keys that are left to fill in."""
    name = inspection_name(path.stem)
    if path.exists():
        raise BadInput(f"{path} already exists.", "Edit this recipe, or delete it to start again.")
    if not model.is_file():
        raise BadInput(f"{model} does not exist.")
    folder = path.parent.absolute()
    place = model.absolute()
    written_as = place.relative_to(folder) if place.is_relative_to(folder) else place
    text = _recipe_text(name, _Model(model), written_as.as_posix())
    disk.write(path, text.encode())
    return left_to_fill_in(tomllib.loads(text))


def _recipe_text(name: str, model: _Model, written_as: str) -> str:
    drafts = (family_named(family).recognize(model.facts) for family in NAMES)
    draft = next(filter(None, drafts), None) or _unknown(model)
    color = "rgb" if draft.steps else None
    if model.channels == 1:
        color = "gray"
    bits = 8 if draft.steps or model.input.type == "tensor(uint8)" else None
    size_input = [
        f"size_input = {toml(model.size_input)}",
        f"size_order = {BLANK}  # width-height (D-FINE, RT-DETR) or height-width",
    ]
    lines = [
        f"# Drafted from {draft.source}.",
        *(
            []
            if draft.steps
            else [f"# Replace each {FILL_IN}, or remove a key that you do not need."]
        ),
        f"name = {toml(name)}",
        f"model = {toml(written_as)}",
        "",
        "[image]",
        f"color = {toml(color)}  # what the model gets: rgb, bgr (trained with OpenCV) or gray",
        f"bits = {toml(bits)}  # the camera's significant bits: 8 for ordinary images",
        "# mm_per_pixel = 0.05  # for limits in millimeters",
        "",
        f"[input]  # {shape_text(model.input.shape)}, {model.input.type}",
        f"name = {toml(model.input.name)}",
        f"layout = {toml(model.layout)}  # nchw or nhwc, or with no batch axis chw or hwc",
        *(size_input if model.size_input else []),
        "steps = [  # in order, exactly as in training",
        *(f"  {step}" for step in draft.steps or _unknown_steps(model)),
        "]",
        "",
        "[output]",
        *draft.output,
    ]
    return "\n".join(lines) + "\n" + _OPTIONAL


def _unknown_steps(model: _Model) -> list[str]:
    facts = model.facts
    steps = [
        "# Use the same method as in training: pillow-bilinear for torchvision, opencv-linear for",
        "# cv2.resize, torch-bilinear for transformers. Other steps: center-crop, crop, letterbox,",
        "# and resize with `shorter`. A detector from torchvision needs only `scale`.",
        f'{{ op = "resize", {size_keys(facts.width, facts.height)}, method = {BLANK} }},',
    ]
    if model.input.type in FLOATS:
        steps += [
            f'{{ op = "scale", divide = {BLANK} }},  # 255 gives values from 0 to 1',
            f'{{ op = "normalize", mean = {BLANK}, std = {BLANK} }},  # or remove this step',
        ]
    return steps


def _unknown(model: _Model) -> Draft:
    facts = model.facts
    task = facts.metadata.get("task")
    if facts.metadata.get("author") == "Ultralytics" and task not in (None, *_ULTRALYTICS_TASKS):
        raise BadInput(
            f"This is an ultralytics {task} model. inspkg can draft a recipe only for the "
            f"ultralytics tasks {listing(_ULTRALYTICS_TASKS)}."
        )
    only = next(iter(facts.outputs)) if len(facts.outputs) == 1 else None
    has_probabilities = only and model.graph.last_operator(only) in ("Softmax", "Sigmoid")
    shapes = listing(f"{name} ({shape_text(shape)})" for name, shape in facts.outputs.items())
    output = [
        f"task = {BLANK}  # anomaly, classification, detection or segmentation",
        f"name = {toml(only)}  # the model has: {' '.join(shapes.split())}",
        "# Keep the keys of your task, and remove the others.",
        f"values = {toml('probabilities' if has_probabilities else None)}"
        "  # classification, segmentation: logits or probabilities",
        f"classes = {BLANK}  # not for anomaly or a one-channel mask: names, in the model's order",
        f"good = {BLANK}  # classification, a mask with several channels: the good classes",
        "# multi_label = true  # in place of `good`, if each class has its own sigmoid",
        f"format = {BLANK}  # detection: see docs/reference/families.md",
    ]
    is_list = bool(only and facts.outputs[only][-1:] == [6])
    if only and facts.confidence_limit(only, is_list) > MIN_CONFIDENCE:
        output.append(facts.min_confidence_line(only, is_list=is_list))
    return Draft("a model that inspkg does not recognize", output)
