"""Finds a crop inside a model's graph, such as anomalib's center crop.

Exporters write a crop in many ways, so it is measured and not read. The steps before the first
layer are run alone, on images whose brightness says where each pixel came from.
"""

from collections.abc import Sequence

import numpy as np
import onnx

from inspkg_gates.engine.fit import final_size
from inspkg_gates.engine.runtime import run_small_model
from inspkg_gates.errors import CropDependsOnSize
from inspkg_gates.images.pixels import Array
from inspkg_gates.models.graph import LAYERS, Graph
from inspkg_packager.recipe.areas import ModelCrop
from inspkg_packager.recipe.outputs import Detection, Segmentation
from inspkg_packager.recipe.schema import Recipe

_MAY_CROP = {"Slice", "Gather", "Pad", "CenterCropPad", "If"}
_POOLS = {"AveragePool", "MaxPool"}  # the first layer of a model that has no weights
_TRIAL_SIZES = ((512, 512), (768, 640))
_STRAIGHT = 0.01  # how far a position may be from a straight line, as a share of the image
_RESULT = "first layer's input"


def crop_in_graph(graph: Graph, recipe: Recipe) -> ModelCrop | None:
    """Return the part of its input that the model keeps, or None if it keeps all of it."""
    if isinstance(recipe.output, Detection):  # It gives positions in its own input.
        return None
    start = _steps_before_first_layer(graph, recipe.input.name)
    if start is None:
        return None
    declared = next(value for value in start.graph.input if value.name == recipe.input.name)
    dims = [dim.dim_value for dim in declared.type.tensor_type.shape.dim]
    fixed = dict(zip(recipe.input.layout, dims, strict=False))
    width, height = final_size(recipe)
    width = width or fixed.get("w") or (recipe.tiles.width if recipe.tiles else None)
    height = height or fixed.get("h") or (recipe.tiles.height if recipe.tiles else None)
    sizes = [(width, height)] if width and height else _TRIAL_SIZES
    kind = onnx.helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)
    first, *others = (_measure(start, recipe, kind, *size) for size in sizes)
    output = recipe.output
    heat = output.name if isinstance(output, Segmentation) else getattr(output, "map", None)
    padded_back = _is_padded_back(graph, heat or output.name, (width, height))
    if not all(np.allclose(first, other, atol=_STRAIGHT) for other in others):
        if heat and not padded_back:
            raise CropDependsOnSize(graph.shown_as)
        return None
    return None if first == (0, 0, 1, 1) else ModelCrop(*first, padded_back=padded_back)


def _is_padded_back(graph: Graph, output: str, size: tuple[int | None, int | None]) -> bool:
    """Return whether a map is padded after the last layer, and then has the input's size."""
    declared = (value for value in graph.model.graph.output if value.name == output)
    dims = [dim.dim_value for value in declared for dim in value.type.tensor_type.shape.dim]
    has_input_size = not all(dims[-2:]) or set(size) <= {None, *dims}
    return has_input_size and "Pad" in graph.operators_after_last_layer(output)


def _steps_before_first_layer(graph: Graph, image: str) -> onnx.ModelProto | None:
    """Return those steps as a model, if any of them could crop the image."""
    model = graph.model
    layers = LAYERS if any(node.op_type in LAYERS for node in graph.nodes) else _POOLS
    from_image = {image}
    may_crop = False
    for count, node in enumerate(model.graph.node):
        if node.op_type == "Shape" or from_image.isdisjoint(graph.names_read_by([node])):
            continue
        if node.op_type in layers:
            return _as_model(graph, model.graph.node[:count], node.input[0]) if may_crop else None
        may_crop = may_crop or node.op_type in _MAY_CROP
        from_image.update(node.output)
    return None


def _as_model(graph: Graph, nodes: Sequence[onnx.NodeProto], result: str) -> onnx.ModelProto:
    model = graph.model
    read = graph.names_read_by(nodes)
    weights = {tensor.name: tensor for tensor in model.graph.initializer if tensor.name in read}
    start = onnx.helper.make_graph(
        nodes=[
            *nodes,
            onnx.helper.make_node("Cast", [result], [_RESULT], to=onnx.TensorProto.FLOAT),
        ],
        name="start",
        inputs=[value for value in model.graph.input if value.name in read - weights.keys()],
        outputs=[onnx.helper.make_tensor_value_info(_RESULT, onnx.TensorProto.FLOAT, None)],
        initializer=[onnx.numpy_helper.from_array(graph.values(t), n) for n, t in weights.items()],
    )
    return onnx.helper.make_model(
        start,
        ir_version=model.ir_version,
        opset_imports=model.opset_import,
        functions=model.functions,
    )


def _measure(
    start: onnx.ModelProto, recipe: Recipe, kind: np.dtype[np.generic], width: int, height: int
) -> tuple[float, float, float, float]:
    """Return x1, y1, x2 and y2 of what reaches the first layer, or everything if it is unclear."""
    white = 1 if kind.kind == "f" else 255
    across = (np.arange(width) + 0.5) / width
    down = (np.arange(height)[:, None] + 0.5) / height
    layout = recipe.input.layout

    def as_input(plane: Array) -> dict[str, Array]:
        image = np.broadcast_to(white * plane, (1, recipe.image.channels, height, width))
        ordered = image.transpose(0, 2, 3, 1) if layout.endswith("c") else image
        values = ordered if layout.startswith("n") else ordered[0]
        return {recipe.input.name: (values if white == 1 else values.round()).astype(kind)}

    planes = (np.array(0), np.array(1), across, down)
    results = run_small_model(start.SerializeToString(), map(as_input, planes))
    if not results or results[0].ndim != 4 or results[0].shape[:2] not in ((1, 1), (1, 3)):
        return 0, 0, 1, 1
    black, full, by_column, by_row = (result[0, 0] for result in results)
    row, column = (side // 2 for side in black.shape)
    with np.errstate(all="ignore"):  # Padding is the same in all images, and gives NaN.
        x1, x2 = _range_of(((by_column - black) / (full - black))[row])
        y1, y2 = _range_of(((by_row - black) / (full - black))[:, column])
    return x1, y1, x2, y2


def _range_of(positions: Array) -> tuple[float, float]:
    """Return where a line of pixels starts and ends, from the position that each pixel shows."""
    positions = positions[np.isfinite(positions)]
    if len(positions) < 4:
        return 0, 1
    centers = (np.arange(len(positions)) + 0.5) / len(positions)
    slope, start = np.polyfit(centers[1:-1], positions[1:-1], 1)  # A resize bends the two ends.
    is_straight = np.abs(start + slope * centers - positions)[1:-1].max() < _STRAIGHT
    if not is_straight or not _STRAIGHT < slope < 1 - _STRAIGHT:
        return 0, 1
    return max(0.0, round(float(start), 4)), min(1.0, round(float(start + slope), 4))
