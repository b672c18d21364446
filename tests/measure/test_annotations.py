"""The same two defects, as each labeling tool saves them."""

import base64
import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_mask

from drawn import part, save_part, write_drawn
from plant import ask, does, edit, says

pytestmark = pytest.mark.usefixtures("registry")

MARKS = (("scratch", 20, 30, 60, 12), ("pit", 150, 90, 50, 30))  # The pit is in a corner.
SIZE = (200, 120)


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text if isinstance(text, str) else json.dumps(text))


def images(folder):
    save_part(f"{folder}/a.png", *MARKS)
    save_part(f"{folder}/b.png")


def corners(x, y, width, height):
    return [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]


YOLO_BOXES = "1 0.25 0.3 0.3 0.1\n0 0.8751 0.8752 0.2502 0.2504\n"
YOLO_POLYGONS = "1 .1 .25 .4 .25 .4 .35 .1 .35\r\n0 .75 .75 1.0003 .75 1 1.002 .75 1\r\n"


def label_studio():
    images("set/images")
    write("set/labels/a.txt", YOLO_BOXES)
    write("set/labels/b.txt", "")
    write("set/classes.txt", "Pit\nScratch\n")
    return "set"


def roboflow():
    images("set/valid/images")
    save_part("set/train/images/c.png", ("screw", 1, 1, 5, 5))
    write("set/valid/labels/a.txt", YOLO_POLYGONS)
    splits = "train: ../train/images\nval: ../valid/images\ntest: ../test/images"
    write("set/data.yaml", f"{splits}\nnc: 2\nnames: [pit, scratch]")
    return "set"


def ultralytics():
    images("set/images/all")
    write("set/labels/all/a.txt", YOLO_BOXES)
    write("set/test.txt", "./images/all/a.png\n./images/all/b.png\n")
    write("set/pcb.yaml", "path: D:\\work\ntest: test.txt\nnames:\n  0: pit\n  1: scratch")
    return "set/pcb.yaml"


def coco(area):
    marked = [
        {"image_id": 7, "category_id": number, "bbox": mark[1:], "segmentation": area(mark)}
        for number, mark in zip((9, 4), MARKS, strict=True)
    ]
    return {
        "images": [
            {"id": number, "file_name": name, "width": SIZE[0], "height": SIZE[1]}
            for number, name in ((7, "a.png"), (8, "b.png"))
        ],
        "categories": [{"id": 4, "name": "pit"}, {"id": 9, "name": "scratch"}],
        "annotations": marked,
    }


def run_lengths(mark):
    packed = coco_mask.encode(np.asfortranarray(part(mark).max(2) > 0))
    return packed | {"counts": packed["counts"].decode()}


def coco_from_cvat():
    images("set/images/default")
    polygons = coco(lambda mark: [np.ravel(corners(*mark[1:])).tolist()])
    write("set/annotations/instances_default.json", polygons)
    return "set/annotations/instances_default.json"


def coco_in_a_split():
    images("set/test")
    write("set/test/_annotations.coco.json", coco(run_lengths))
    return "set"


def coco_beside_a_table():
    images("set/images")
    write("set/result.json", coco(lambda _: []))
    write("set/golden.csv", "image,label\nimages/a.png,NG\nimages/b.png,OK\n")
    return "set/golden.csv"


def voc_text(marks):
    objects = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin>"
        f"<xmax>{x + width}</xmax><ymax>{y + height}.0</ymax></bndbox></object>"
        for name, x, y, width, height in marks
    )
    return f"<annotation><size><width>200</width><height>120</height></size>{objects}</annotation>"


def pascal_voc():
    images("set/JPEGImages")
    save_part("set/JPEGImages/c.png", ("screw", 1, 1, 5, 5))
    for name, marks in (("a", MARKS), ("b", ()), ("c", ())):
        write(f"set/Annotations/{name}.xml", voc_text(marks))
    write("set/ImageSets/Main/train.txt", "c\n")
    write("set/ImageSets/Main/val.txt", "a\nb\n")
    return "set"


def labelme():
    save_part("set/ng/a.png", *MARKS)
    save_part("set/ok/b.png")
    png = io.BytesIO()
    Image.new("L", (50, 30), 1).save(png, "PNG")
    pit = {"points": [[150, 90], [199, 119]], "mask": base64.b64encode(png.getvalue()).decode()}
    shapes = [
        {"label": "scratch", "shape_type": "rectangle", "points": [[80, 42], [20, 30]]},
        {"label": "pit", "shape_type": "mask", **pit},
        {"label": "__ignore__", "shape_type": "circle", "points": [[9, 99], [12, 99]]},
    ]
    write("set/ng/a.json", {"shapes": shapes, "imageWidth": 200, "imageHeight": 120})
    write("set/ok/b.json", {"exposure": 12})  # from the camera
    return "set"


EXPORTS = (
    *(label_studio, roboflow, ultralytics, coco_from_cvat, coco_in_a_split, coco_beside_a_table),
    *(pascal_voc, labelme),
)


def evaluate(source, **options):
    return ask(f"evaluate drawn --set {source} --reject 0.5", **options)


@pytest.mark.parametrize("kind", ["boxes", "mask"])
@pytest.mark.parametrize("export", EXPORTS)
def test_each_export_gives_the_labels_and_the_true_places(export, kind):
    write_drawn(kind)
    found = evaluate(export())["localization"]
    assert [found[key] for key in ("images", "found", "missed", "extra")] == [2, 2, 0, 0]
    assert found["mean_overlap"] == pytest.approx(1, abs=0.002)


FAULTS = {
    "another class": (label_studio, "set/classes.txt", "Pit", "hole", "'hole'.*scratch, pit"),
    "a number with no class": (label_studio, "set/labels/a.txt", "1 0.25", "2 0.25", "class 2"),
    "pixels": (label_studio, "set/labels/a.txt", "0.3 0.1", "60 12", "not pixels"),
    "another size": (pascal_voc, "set/Annotations/a.xml", ">200</w", ">400</w", "400 x 120"),
    "outside": (pascal_voc, "set/Annotations/a.xml", "<xmin>150", "<xmin>950", "outside"),
    "cut XML": (pascal_voc, "set/Annotations/a.xml", "</annotation>", "", "not a valid"),
    "no image": (coco_beside_a_table, "set/result.json", '"id": 7', '"id": 1', "the id 7"),
    "an unclear class": (label_studio, "set/classes.txt", "Pit", "good_weld", "'good_weld'"),
    "short runs": (
        coco_in_a_split,
        "set/test/_annotations.coco.json",
        '"counts": "',
        '"counts": [5, 9], "x": "',
        "fill",
    ),
    "no label files": (ultralytics, "set/test.txt", "./images/all/a.png", "", "no image with"),
}


@pytest.mark.parametrize(("export", "file", "old", "new", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_faulty_annotation_is_refused(export, file, old, new, cause):
    write_drawn("mask" if cause == "fill" else "boxes")
    source = export()
    edit(file, old, new)
    assert re.search(cause, says("evaluate drawn --reject 0.5 --set", source, code=2))


def test_annotations_that_disagree_are_refused():
    write_drawn("boxes")
    label_studio()
    write("set/images/b.xml", voc_text(MARKS))
    assert "b.txt does not" in does("golden set drawn set", code=2)
    Path("set/images/b.xml").unlink()
    write("set/pcb.yaml", "names: [Scratch, Pit]")
    assert "has the order Scratch, Pit" in does("golden set drawn set", code=2)


def test_what_is_not_used_is_named():
    write_drawn("boxes")
    label_studio()
    write("set/labels/lost.txt", YOLO_BOXES)
    write("set/images/a.txt", "Camera=1")
    assert "other data: a.txt, lost.txt." in does("golden set drawn set")
    write("set/t.csv", "image,label\nimages/a.png,OK\n")
    assert "labeled good, but" in does("dataset add drawn more set/t.csv --role training")


def test_an_image_with_no_annotation_is_not_taken_as_good():
    write_drawn("boxes")
    label_studio()
    Path("set/labels/b.txt").unlink()
    assert "b.png" in does("golden set drawn set", code=2)


def test_marks_give_no_label_if_limits_allow_some_findings():
    write_drawn("boxes")
    does("golden set drawn", label_studio())
    does("threshold set drawn reject=0.5 max_count.pit=3")
    assert "may have a mark" in does("golden set drawn set", code=2)
    for command in ("gate drawn", "evaluate drawn"):
        assert "may have a mark" in says(command, code=2)


@pytest.mark.parametrize("folder", ["NG", "pit", "Unlabeled"])
def test_an_image_with_no_mark_is_not_good_if_its_folder_disagrees(folder):
    write_drawn("boxes")
    for name, marks in (("lot/a", MARKS[1:]), (f"{folder}/b", ())):
        save_part(f"set/{name}.png", *marks)
        write(f"set/{name}.xml", voc_text(marks))
    assert f"is in the folder {folder}/" in does("golden set drawn set", code=2)


def test_a_flag_for_the_whole_image_is_its_label():
    write_drawn("boxes")
    images("set")
    for name in "ab":
        flags = {"ng": name == "b", "ok": name == "a"}
        write(
            f"set/{name}.json",
            {"shapes": [], "flags": flags, "imageWidth": 200, "imageHeight": 120},
        )
    assert "1 good and 1 defective" in does("golden set drawn set")
    edit("set/b.json", '"ng"', '"blurred"')
    assert "'blurred'" in does("golden set drawn set", code=2)


def test_a_mask_is_no_part_whatever_its_name_is():
    write_drawn("mask")
    for name, level in (("good", 90), ("pit", 120)):
        Path("set", name).mkdir(parents=True)
        Image.new("RGB", SIZE, (level, 0, 0)).save(f"set/{name}/a.png")
        write(f"set/{name}/a.txt", "exposure=12")
    write("set/classes.txt", "pit")
    does("golden set drawn set")
    save_part("set/drawings/a.png", *MARKS)
    assert "look like masks" in does("golden set drawn set", code=2)


@pytest.mark.parametrize("kind", ["boxes", "mask"])
def test_an_exported_set_keeps_its_truth(kind):
    write_drawn(kind)
    does("golden set drawn", roboflow())
    says("dataset export drawn golden out")
    assert evaluate("out")["localization"]["found"] == 2
