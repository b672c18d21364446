"""A small plant for tests: a real ONNX model whose score is an image's brightness."""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import boto3
import numpy as np
import onnx
import onnx.parser
import psycopg
import pytest
from click.testing import CliRunner
from PIL import Image

from inspkg import Workspace
from inspkg.cli import main

SITE = "ulsan/line2/cam1"
BACKENDS = ("default", "postgresql+s3", "postgresql+folder", "sqlite+s3")
REJECT = {"tile-anomaly": 0.5, "cell-classifier": 0.5, "pcb-detector": 0.25, "tile-segmenter": 0.5}
GOOD = {"g10": 10, "g60": 60, "g110": 110}
DEFECTIVE = {"d140": 140, "d160": 160, "d240": 240}

needs_symlinks = pytest.mark.skipif(os.name == "nt", reason="Wine makes no symbolic links")

BRIGHTNESS = """(float[1, 1, 8, 8] image) => (float score) {
    gained = Mul(image, gain)
    score = ReduceMean<keepdims = 0>(gained)
}"""

RECIPE = """\
name = "{name}"
model = "model.onnx"

[image]
color = "gray"
bits = 8

[input]
name = "image"
layout = "nchw"
steps = [
  {{ op = "resize", width = 8, height = 8, method = "pillow-bilinear" }},
  {{ op = "scale", divide = 255 }},
]

[output]
task = "anomaly"
name = "score"
"""


def make_model(graph, opset=17, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> g {graph}')
    for name, values in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(values), name))
    return model


def save_brightness_model(path, gain=1.0):
    """Its weights go in model.onnx.data, as PyTorch's do."""
    model = make_model(BRIGHTNESS, gain=np.full((8, 8), gain, np.float32))
    Path(f"{path}.data").unlink(missing_ok=True)
    onnx.save(
        model, path, save_as_external_data=True, location=f"{path.name}.data", size_threshold=0
    )


def save_heavy_model(path, size):
    """The brightness model, made larger by weights that it does not use."""
    save_brightness_model(path)
    model = onnx.load(path)
    weights = np.random.default_rng(0).random(size // 4, np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "unused"))
    onnx.save(model, path)


def save_gray(path, level):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("L", (16, 12), level).save(path)
    return path


def edit(path, old, new):
    path = Path(path)
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.chmod(0o644)
    path.write_text(text.replace(old, new), encoding="utf-8", newline="\n")


def append(path, text):
    with Path(path).open("a", encoding="utf-8") as file:
        file.write(text)


def inspkg(line, *words, code=0, why=None, home=None, typed=None):
    """Run a command in this process. Words that hold spaces go in `words`."""
    arguments = [*line.split(), *map(str, words), *(["--reason", why] if why is not None else [])]
    env = {"INSPKG_HOME": str(home)} if home else None
    result = CliRunner().invoke(main, arguments, input=typed, env=env, catch_exceptions=False)
    assert code in (None, result.exit_code), result.output
    return result


def says(line, *words, **options):
    return inspkg(line, *words, **options).output


def does(line, *words, **options):
    """For commands that take a reason."""
    return says(line, *words, **{"why": "for a test", **options})


def ask(line, *words, **options):
    return json.loads(inspkg(f"--json {line}", *words, **options).stdout)


def process(*words, before="", **options):
    """Run a command in a process of its own, after the Python code in `before`."""
    code = f"{before}\nfrom inspkg.cli import main\nmain()"
    command = [sys.executable, "-c", code, *map(str, words)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **options)


def write_inspection(name="cap"):
    if not Path("model.onnx").exists():
        save_brightness_model(Path("model.onnx"))
    Path(f"{name}.toml").write_text(RECIPE.format(name=name))
    rows = ["image,label,decision,score"]
    for label, levels in (("good", GOOD), ("defective", DEFECTIVE)):
        for stem, level in levels.items():
            save_gray(f"images/{stem}.png", level)
            rows.append(f"images/{stem}.png,{label},{'OK' if level < 128 else 'NG'},{level / 255}")
    Path("golden.csv").write_text("\n".join(rows) + "\n")


def prepare(name="cap"):
    write_inspection(name)
    does(f"golden set {name} golden.csv")
    does(f"threshold set {name} reject=0.5")


def release(reject, name="cap", apply=True):
    """Export the next version at a threshold that moves no golden decision."""
    does(f"threshold set {name} reject={reject}")
    version = ask(f"export {name}", why="for a test")["version"]
    if apply:
        does(f"apply {name}@{version} --site {SITE}")


def second_product(options="", name="lid"):
    """Export another inspection, and apply it with these options."""
    prepare(name)
    does(f"export {name}")
    return does(f"apply {name}@1 --site {SITE} {options}")


def kinds(options=""):
    return [each["kind"] for each in ask(f"history {options}")]


def active(station="station"):
    pointer = json.loads(Path(station, "active.json").read_text())
    return {name: entry["version"] for name, entry in pointer.items()}


def release_folder(name="cap"):
    return Path("station", json.loads(Path("station/active.json").read_text())[name]["path"])


def enroll(name, role="engineer"):
    """Returns that person's home folder."""
    home = Path(os.environ["INSPKG_HOME"]).with_name(f"home-{name}")
    inspkg(f"key show -o {name}.pem", home=home)
    does(f"people add {name} --key {name}.pem --role {role}")
    return home


def sql(script, guarded=False):
    """Behind inspkg's back, on whichever database the test runs."""
    url = os.environ.get("INSPKG_REGISTRY", "sqlite:///.inspkg/ledger.sqlite")
    if url.startswith("postgresql"):
        with psycopg.connect(url) as connection:
            connection.execute("DROP TRIGGER entry_append_only ON entry;" * (not guarded) + script)
        return
    unguard = "" if guarded else "DROP TRIGGER entry_no_update; DROP TRIGGER entry_no_delete;"
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
        connection.executescript(unguard + script)


def edit_entry(number, old, new):
    """The SQL that changes a part of an entry's payload."""
    payload = Workspace.open().ledger.stored(number).payload
    assert old in payload
    digits = payload.replace(old, new).hex()
    on_postgres = os.environ.get("INSPKG_REGISTRY", "").startswith("postgresql")
    value = f"decode('{digits}', 'hex')" if on_postgres else f"x'{digits}'"
    return f"UPDATE entry SET payload = {value} WHERE number = {number}"


def overwrite_stored(digest, data):
    place = Workspace.open().store.place(digest)
    if place.startswith("s3://"):
        bucket, key = place.removeprefix("s3://").split("/", 1)
        boto3.Session().client("s3").put_object(Bucket=bucket, Key=key, Body=data)
    else:
        Path(place).write_bytes(data)


def delete(condition):
    return f"DELETE FROM entry WHERE {condition}; DELETE FROM entry_index WHERE {condition};"


def enroll_offline(site=SITE, station="station"):
    """Files go by way of the folder `stick`."""
    invitation = ask(f"site add {site} --offline -o stick/", why="no network")["invitation"]
    says("receipts", ask(f"station enroll {invitation} --station {station}")["receipts"])


def order_file(package, options=""):
    return ask(f"apply {package} --site {SITE} -o stick/ {options}", why="for a test")["path"]


def bring_receipts():
    return ask("receipts", ask("station receipts --station station -o stick")["path"])


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def start_case(data, name, only=None):
    """`only` picks golden rows by their number, where a few show as much as all."""
    case = data / "cases" / name
    for path in (case / f"{name}.toml", *case.glob("model.onnx*")):
        shutil.copyfile(path, path.name)
    golden = case / "golden.csv"
    if only:
        header, *lines = golden.read_text().splitlines()
        golden = Path("few.csv")
        golden.write_text("\n".join([header, *(f"{case}/{lines[number]}" for number in only)]))
    does(f"golden set {name}", golden)
    does(f"threshold set {name} reject={REJECT[name]}")
    return case, rows(case / "golden.csv")


def failure(line, *words, code=1, **options):
    """Run a command that must fail, and return the name of the error's type."""
    return ask(line, *words, code=code, **options)["type"]


def fails_with(error_type, line, *words, code=1, **options):
    """Run a command that must fail with this type, and return its cause and its next step."""
    error = ask(line, *words, code=code, **options)
    assert error["type"] == error_type
    return f"{error['error']}\n{error['next_step']}"
