"""Reads a Pascal VOC XML file, as labelImg and CVAT write it."""

from pathlib import Path
from xml.etree import ElementTree

from inspkg_gates.errors import NoResult
from inspkg_gates.truth.annotation import Annotation, Shape, read_annotation_file, rectangle

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(path: Path) -> Annotation | None:
    """Return the boxes in an XML file, or None if the file has another purpose."""
    data = read_annotation_file(path)
    if b"<annotation" not in data.replace(b"\0", b""):
        return None
    try:
        root = ElementTree.fromstring(data)
        if root.tag != "annotation":
            return None
        width, height = (int(_number(root, f"size/{side}", "0")) for side in ("width", "height"))
        shapes = [_shape(marked) for marked in root.iterfind("object")]
    except (ElementTree.ParseError, ValueError, OverflowError, LookupError) as error:
        raise NoResult(f"{path} is not a valid Pascal VOC file: {error}.") from error
    return Annotation(path, shapes, size=(width, height) if width and height else None)


def _shape(marked: ElementTree.Element) -> Shape:
    if not (name := marked.findtext("name", "").strip()):
        raise ValueError("an object has no name")
    return Shape(name, [rectangle(*(_number(marked, f"bndbox/{key}") for key in _CORNERS))])


def _number(element: ElementTree.Element, key: str, default: str = "") -> float:
    if not (text := element.findtext(key) or default):
        raise ValueError(f"an object has no {key}")
    return float(text.replace(",", "."))
