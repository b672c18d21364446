"""Drafts a recipe from a model. A value that the model does not give is left as FILL IN."""

import ast
import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspkg_gates.engine.fit import FLOATS
from inspkg_gates.engine.runtime import RUNTIME, open_session
from inspkg_gates.families.shapes import shape_text
from inspkg_gates.models.confidence_limit import limit_in_graph
from inspkg_gates.models.graph import Graph
from inspkg_packager.base import disk
from inspkg_packager.base.errors import BadInput
from inspkg_packager.base.names import inspection_name
from inspkg_packager.base.text import listing
from inspkg_packager.recipe.file import FILL_IN, left_to_fill_in
from inspkg_packager.recipe.schema import RuntimeSpec

_BLANK = json.dumps(FILL_IN)
_SCALE = '{ op = "scale", divide = 255 },'
_MIN_CONFIDENCE = 0.05
_OPTIONAL = """
# [gate]                    # limits that block an export
# max_escape_rate = 0.01
# max_false_reject_rate = 0.05

# [part]                    # for a part that is photographed several times
# views = ["top", "side"]
# pattern = '(?P<part>.+)_(?P<view>[^_.]+)'

# [metadata]                # free text, stored in the package
# part_number = ""
"""


@dataclass(frozen=True)
class _Known:
    """The lines of a recipe that follow from the conventions of one exporter."""

    source: str
    steps: list[str]
    output: list[str]


class _Model:
    def __init__(self, path: Path) -> None:
        self.graph = Graph(path, shown_as=path)
        for name in self.graph.external_files:
            if not (path.parent / name).is_file():
                raise BadInput(
                    f"{path} keeps its weights in the file {name}, which is missing.",
                    "Copy that file into the same folder as the model.",
                )
        session = open_session(path, RuntimeSpec("none"), RUNTIME, threads=1)
        inputs = session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4:
            taken = listing(f"{i.name} ({shape_text(i.shape)})" for i in inputs)
            raise BadInput(
                f"{path} has these inputs: {taken}. inspkg needs a model with exactly one input, "
                "an image with four dimensions."
            )
        self.input = inputs[0]
        self.outputs = {o.name: o.shape for o in session.get_outputs() if o.type in FLOATS}
        _, *sizes = (size if isinstance(size, int) else None for size in self.input.shape)
        self.layout = _layout(sizes)
        by_axis = dict(zip(self.layout[1:], sizes, strict=True)) if self.layout else {}
        self.channels = by_axis.get("c")
        self.height = by_axis.get("h")
        self.width = by_axis.get("w")

    def metadata_value(self, key: str) -> Any:
        """Return a metadata value that was written as a Python literal."""
        try:
            return ast.literal_eval(self.graph.metadata.get(key, "None"))
        except (ValueError, SyntaxError):
            return None


def _layout(sizes: list[int | None]) -> str | None:
    """Return the layout, if only one end of an image's three sizes can be its channels."""
    channels_first = sizes[0] in (1, 3)
    channels_last = sizes[2] in (1, 3)
    if channels_first == channels_last:
        return None
    return "nchw" if channels_first else "nhwc"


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
    text = _draft(name, _Model(model), written_as.as_posix())
    disk.write(path, text.encode())
    return left_to_fill_in(tomllib.loads(text))


def _draft(name: str, model: _Model, written_as: str) -> str:
    known = _ultralytics(model) or _anomalib(model)
    draft = known or _unknown(model)
    color = "rgb" if known else None
    if model.channels == 1:
        color = "gray"
    bits = 8 if known or model.input.type == "tensor(uint8)" else None
    lines = [
        f"# Drafted from {draft.source}.",
        f"name = {_toml(name)}",
        f"model = {_toml(written_as)}",
        "",
        "[image]",
        f"color = {_toml(color)}  # what the model gets: rgb, bgr (trained with OpenCV) or gray",
        f"bits = {_toml(bits)}  # the camera's significant bits: 8 for ordinary images",
        "",
        f"[input]  # {shape_text(model.input.shape)}, {model.input.type}",
        f"name = {_toml(model.input.name)}",
        f"layout = {_toml(model.layout)}  # nchw or nhwc",
        "steps = [  # in order, exactly as in training",
        *(f"  {step}" for step in draft.steps),
        "]",
        "",
        "[output]",
        *draft.output,
    ]
    return "\n".join(lines) + "\n" + _OPTIONAL


def _anomalib(model: _Model) -> _Known | None:
    if not {"pred_score", "anomaly_map"} <= model.outputs.keys():
        return None
    width, height = model.graph.built_in_resize() or (model.width, model.height)
    if model.width and model.height:
        width = model.width
        height = model.height
    steps = [
        _SCALE,
        "# anomalib resizes with antialiasing in training but not in its export, so resize here.",
        f'{{ op = "resize", {_size(width, height)}, method = "pillow-bilinear" }},',
        "# The mean and deviation are applied inside the model.",
    ]
    output = ['task = "anomaly"', 'name = "pred_score"', 'map = "anomaly_map"']
    return _Known("an anomalib export, whose own threshold is 0.5", steps, output)


def _ultralytics(model: _Model) -> _Known | None:
    metadata = model.graph.metadata
    names = model.metadata_value("names")
    if metadata.get("author") != "Ultralytics" or not isinstance(names, dict):
        return None
    if (task := metadata.get("task")) not in ("detect", "classify"):
        raise BadInput(
            f"This is an ultralytics {task} model. inspkg can draft a recipe only for the "
            "ultralytics tasks detect and classify."
        )
    height, width = model.metadata_value("imgsz") or (model.height, model.width)
    output = [
        f"name = {_toml(next(iter(model.outputs)))}",
        f"classes = {_toml([str(names[index]) for index in sorted(names)])}",
    ]
    if task == "classify":
        return _ultralytics_classifier(width, height, output)
    return _ultralytics_detector(model, width, height, output)


def _ultralytics_classifier(width: int | None, height: int | None, output: list[str]) -> _Known:
    shorter = f"shorter = {width}" if width == height else _size(width, height)
    return _Known(
        source="an ultralytics export",
        steps=[
            f'{{ op = "resize", {shorter}, method = "pillow-bilinear" }},',
            f'{{ op = "center-crop", {_size(width, height)} }},',
            _SCALE,
        ],
        output=[
            'task = "classification"',
            *output,
            'values = "probabilities"',
            f"good = {_BLANK}  # a list of the good classes",
        ],
    )


def _ultralytics_detector(
    model: _Model, width: int | None, height: int | None, output: list[str]
) -> _Known:
    has_nms = model.metadata_value("end2end") or (model.metadata_value("args") or {}).get("nms")
    letterbox = f'{_size(width, height)}, method = "opencv-linear", fill = 114'
    usual_limit = (
        f"min_confidence = {_MIN_CONFIDENCE}  # weaker boxes are dropped; no threshold can be lower"
    )
    return _Known(
        source="an ultralytics export, whose own default threshold is 0.25",
        steps=[f'{{ op = "letterbox", {letterbox} }},', _SCALE],
        output=[
            'task = "detection"',
            *output,
            f'format = "{"boxes" if has_nms else "yolov8"}"',
            _built_in_limit(model, next(iter(model.outputs))) or usual_limit,
            "nms_iou = 0.7",
        ],
    )


def _unknown(model: _Model) -> _Known:
    steps = [
        "# Use the same method as in training: pillow-bilinear for torchvision, opencv-linear for",
        "# cv2.resize. Other steps: center-crop, crop, letterbox, and resize with `shorter`.",
        f'{{ op = "resize", {_size(model.width, model.height)}, method = {_BLANK} }},',
    ]
    if model.input.type in FLOATS:
        steps += [
            f'{{ op = "scale", divide = {_BLANK} }},  # 255 gives values from 0 to 1',
            f'{{ op = "normalize", mean = {_BLANK}, std = {_BLANK} }},  # or remove this step',
        ]
    only = next(iter(model.outputs)) if len(model.outputs) == 1 else None
    has_probabilities = only and model.graph.last_operator(only) in ("Softmax", "Sigmoid")
    shapes = listing(f"{name} ({shape_text(shape)})" for name, shape in model.outputs.items())
    output = [
        f"task = {_BLANK}  # anomaly, classification, detection or segmentation",
        f"name = {_toml(only)}  # the model has: {' '.join(shapes.split())}",
        "# Keep the keys of your task, and remove the others.",
        f"values = {_toml('probabilities' if has_probabilities else None)}"
        "  # classification, segmentation: logits or probabilities",
        f"classes = {_BLANK}  # not for anomaly or a one-channel mask: names, in the model's order",
        f"good = {_BLANK}  # classification, a mask with several channels: the good classes",
        f"format = {_BLANK}  # detection: yolov8, yolov5 or boxes",
    ]
    if only and (limit := _built_in_limit(model, only)):
        output.append(limit)
    return _Known(f"a model that does not name its exporter. Replace each {FILL_IN}", steps, output)


def _built_in_limit(model: _Model, output: str) -> str | None:
    """Write the `min_confidence` line, if the graph's own limit is above the default."""
    is_box_list = model.outputs[output][-1:] == [6]
    limit = limit_in_graph(model.graph, output, is_box_list=is_box_list)
    if limit <= _MIN_CONFIDENCE:
        return None
    return f"min_confidence = {limit}  # the model drops weaker boxes; no threshold can be lower"


def _size(width: int | None, height: int | None) -> str:
    return f"width = {_toml(width)}, height = {_toml(height)}"


def _toml(value: object) -> str:
    """Write a value as TOML, which has the same syntax as JSON for text, numbers and lists."""
    return json.dumps(FILL_IN if value is None else value, ensure_ascii=False)
