"""A stricter threshold never passes more, for any task."""

from pathlib import Path

import msgspec
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from inspkg_gates.engine.frame_reading import FrameReading, StageTimes, WindowReading
from inspkg_gates.families import family_named
from inspkg_gates.findings.reading import Context
from inspkg_gates.images.geometry import Geometry
from inspkg_packager.package.rule import Rule
from inspkg_packager.recipe.identity import behavior_of
from inspkg_packager.recipe.schema import Recipe
from inspkg_packager.recipe.thresholds import levels, worst
from plant import ask, does, make_model

DEFECTS = ["scratch", "dent", "stain"]
PROBABLE = {"values": "probabilities", "classes": ["good", *DEFECTS], "good": ["good"]}
OUTPUTS = {
    "anomaly": {"task": "anomaly"},
    "classifier": {"task": "classification", **PROBABLE},
    "mask": {"task": "segmentation", **PROBABLE},
    "mask of 3 pixels": {"task": "segmentation", **PROBABLE, "min_pixels": 3},
    "sigmoid mask": {
        "task": "segmentation",
        "values": "probabilities",
        "classes": DEFECTS,
        "good": [],
        "min_pixels": 3,
    },
    **{
        layout: {"task": "detection", "format": layout, "classes": DEFECTS}
        for layout in ("yolov8", "yolov5", "boxes")
    },
}


def recipe_of(kind):
    tables = {
        "name": "x",
        "model": "model.onnx",
        "image": {"color": "gray"},
        "input": {"name": "image", "layout": "nchw", "steps": []},
        "output": {"name": "out", **OUTPUTS[kind]},
    }
    return msgspec.convert(tables, Recipe)


def judged(kind, output, thresholds):
    """The decision, its class, and the classes of the boxes that had a part in it."""
    recipe = recipe_of(kind)
    rule = Rule.of(recipe, thresholds)
    geometry = Geometry.of(np.zeros((8, 8)))
    outputs = {"out": np.asarray(output, np.float32)}
    reading = family_named(recipe.output.family).read(
        recipe.output, outputs, Context(geometry, rule)
    )
    window = WindowReading(reading, geometry.seen, None, StageTimes(0, 0, 0))
    frame = FrameReading.of([window], recipe, geometry.size)
    decision = rule.decide(frame.score)
    cause = rule.cause(frame.score, decision)
    return decision, cause and cause.defect, [finding.defect for finding in frame.flagged(rule)]


def random_output(kind, chance):
    corners, confidences = np.tile([2, 2, 4, 4], (3, 1)), chance.random((3, 3)) ** 3
    rounding = chance.uniform(0.99, 1.01)  # as from a float16 or int8 model
    return {
        "anomaly": chance.random(),
        "classifier": chance.dirichlet([2, 1, 1, 1]) * rounding,
        "sigmoid mask": chance.random((1, 3, 2, 3)) ** 3,
        "yolov8": np.hstack([corners, confidences]).T[None],
        "yolov5": np.hstack([corners, chance.random((3, 1)), confidences])[None],
        "boxes": np.hstack([corners, confidences[:, :1], chance.integers(3, size=(3, 1))]),
    }.get(kind, chance.dirichlet([4, 1, 1, 1], (2, 3)).transpose(2, 0, 1)[None] * rounding)


@pytest.mark.parametrize("kind", OUTPUTS)
@settings(max_examples=150)
@given(seed=st.integers(0, 2**32))
def test_a_stricter_or_added_threshold_never_improves_a_decision(kind, seed):
    chance = np.random.default_rng(seed)
    output, classes = random_output(kind, chance), ["", *recipe_of(kind).defect_classes]
    thresholds = {"reject": chance.uniform(0.3, 1)}
    thresholds |= {
        f"reject.{c}": chance.uniform(0.3, 1) for c in classes[1:] if chance.random() < 0.2
    }
    decision = judged(kind, output, thresholds)[0]
    for _ in range(8):
        grade, name = chance.integers(2), chance.choice(classes)
        key = f"{('review', 'reject')[grade]}.{name}".rstrip(".")
        in_force = min(thresholds.get(key, 1), levels(thresholds, name)[grade])
        thresholds[key] = max(0.05, in_force * chance.choice([1, 0.999, chance.uniform(0.6, 1)]))
        before, decision = decision, judged(kind, output, thresholds)[0]
        assert worst([before, decision]) == decision, thresholds


STRICTER = {"reject": 0.6, "reject.scratch": 0.4}
SPLIT = [0.12, 0.38, 0.5, 0]


def test_a_pixel_that_is_split_between_classes_stays_a_defect_and_keeps_its_box():
    assert judged("mask", np.reshape(SPLIT, (1, 4, 1, 1)), STRICTER) == (
        "NG",
        "scratch",
        ["scratch"],
    )


def test_weak_spots_in_different_places_do_not_add_up():
    mask = np.transpose([[0.7, 0.3, 0, 0], [0.5, 0, 0.5, 0]]).reshape(1, 4, 1, 2)
    assert judged("mask", mask, STRICTER) == ("OK", None, [])


def test_a_likelier_class_does_not_hide_one_that_reaches_its_own_threshold():
    box = np.reshape([4, 4, 2, 2, 0.45, 0.5, 0], (1, 7, 1))
    assert judged("yolov8", box, {"reject": 0.6}) == ("OK", None, [])
    assert judged("yolov8", box, STRICTER) == ("NG", "scratch", ["scratch"])


def test_a_laxer_class_threshold_is_kept():
    dented = [0.3, 0, 0.7, 0]
    assert judged("classifier", dented, {"reject": 0.6})[0] == "NG"
    assert judged("classifier", dented, {"reject": 0.6, "reject.dent": 0.8})[0] == "OK"


@pytest.mark.parametrize(
    ("task", "shape"), [("classification", [1, 4]), ("segmentation", [1, 4, 1, 1])]
)
def test_the_gate_and_the_line_use_the_rule(registry, task, shape):
    """The model's probabilities are the image's four pixels, in hundredths."""
    graph = f"(float[1, 1, 1, 4] image) => (float{shape} out) {{ out = Reshape(image, shape) }}"
    onnx.save(make_model(graph, shape=np.array(shape)), "model.onnx")
    Path("x.toml").write_text(
        'name = "x"\nmodel = "model.onnx"\nimage = { color = "gray" }\n'
        'input = { name = "image", layout = "nchw", steps = [{ op = "scale", divide = 100 }] }\n'
        f'[output]\nname = "out"\ntask = "{task}"\nvalues = "probabilities"\n'
        f'classes = {PROBABLE["classes"]}\ngood = ["good"]\n'
    )
    for folder, pixels in (("good", [80, 10, 10, 0]), ("split", [12, 38, 50, 0])):
        Path("golden", folder).mkdir(parents=True)
        Image.fromarray(np.uint8([pixels])).save(f"golden/{folder}/{folder}.png")
    does("golden set x golden")
    for version, setting in enumerate(["reject=0.6", "reject.scratch=0.4"], 1):
        does(f"threshold set x {setting}")
        does("export x")
        assert [r["decision"] for r in ask(f"run --package x@{version} golden")] == ["OK", "NG"]
    does("threshold set x reject.scratch=0.1")
    assert [c["image"] for c in ask("gate x", code=1)["changed"]] == ["good/good.png"]


@pytest.mark.parametrize(
    ("spelled", "is_same"),
    [
        ({"reject": 0.5, "reject.dent": 0.5}, True),
        ({"reject": 0.5, "review": 0.5}, True),
        ({"reject": 0.9, **{f"reject.{name}": 0.5 for name in DEFECTS}}, True),
        ({"reject": 0.5, "reject.dent": 0.4}, False),
    ],
)
def test_another_spelling_of_the_same_limits_has_the_same_behavior(spelled, is_same):
    stored = msgspec.to_builtins(recipe_of("classifier"))
    plain = behavior_of(1, {}, stored, {"reject": 0.5})
    assert (behavior_of(2, {}, stored, spelled) == plain) == is_same
