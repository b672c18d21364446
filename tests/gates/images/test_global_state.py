"""Importing inspkg leaves the settings of the host program unchanged."""

import os
import subprocess
import sys

SETTINGS_STAY = """
import csv, gc, importlib, logging, os, pkgutil, warnings
import charset_normalizer, cv2, numpy, onnx, onnxruntime
from PIL import Image, ImageFile

def settings():
    return {
        "Pillow": (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES),
        "warnings": list(warnings.filters),
        "levels": [logging.getLogger(name).level for name in ("", "PIL", "charset_normalizer")],
        "handlers": list(logging.root.handlers),
        "threads": cv2.getNumThreads(),
        "csv": csv.field_size_limit(),
        "numpy": numpy.geterr(),
        "gc": (gc.isenabled(), gc.get_threshold()),
        "environment": dict(os.environ),
    }

import urllib3  # It adds warning filters for its own warnings.
before = settings()
import inspkg, inspkg_gates
for name in inspkg.__all__:
    getattr(inspkg, name)
for module in pkgutil.walk_packages(inspkg_gates.__path__, "inspkg_gates."):
    importlib.import_module(module.name)
after = settings()
assert before == after, [key for key in before if before[key] != after[key]]
"""

# The process ends before onnxruntime is really imported, so it can never send anything.
TELEMETRY_IS_OFF = """
import os, sys

class StopAtOnnxruntime:
    def find_spec(self, name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)

sys.meta_path.insert(0, StopAtOnnxruntime())
import inspkg, inspkg_gates.images.decoding, inspkg_gates.tables.reader
print(os.environ.get("ORT_DISABLE_TELEMETRY"))
import inspkg_gates.engine.runtime
"""


def output_of(code, environment):
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_importing_changes_no_setting():
    output_of(SETTINGS_STAY, {**os.environ, "ORT_DISABLE_TELEMETRY": "1"})


def test_telemetry_is_switched_off_just_before_onnxruntime_is_imported():
    environment = dict(os.environ)
    environment.pop("ORT_DISABLE_TELEMETRY", None)
    assert output_of(TELEMETRY_IS_OFF, environment).split() == ["None", "1"]
