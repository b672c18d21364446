"""The manual's ways to install inspkg, with the real packages. `make endurance` runs this file.

It downloads hundreds of megabytes, so its name keeps it out of `make test`.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

from plant import SITE, make_model

CHECKOUT = Path(__file__).parents[2]
CHROMIUM = Path("/usr/lib/chromium")  # It includes SwiftShader, a GPU in software.
INSTALL = "docs/guides/install.md"
PROVIDERS = "docs/reference/providers.md"

OWN_LIBRARIES = """
import cv2, onnxruntime, re
print(re.search(r"GUI: +(\\w+)", cv2.getBuildInformation())[1] != "NONE")
print("OpenVINOExecutionProvider" in onnxruntime.get_available_providers())
"""

LINE_PROGRAM = """
import cv2, inspkg
with inspkg.Inspector.from_station("station") as inspector:
    for name in ("g10", "d240"):
        print(inspector.inspect(cv2.imread(f"images/{name}.png", cv2.IMREAD_GRAYSCALE)).decision)
"""

OWN_PLUGIN = """
import onnxruntime, onnxruntime_ep_webgpu
onnxruntime.register_execution_provider_library("own", onnxruntime_ep_webgpu.get_library_path())
"""


@pytest.fixture(autouse=True)
def own_tools(tmp_path, monkeypatch):
    """uv installs its tools into the test's folder, and no program sees the checkout."""
    monkeypatch.setenv("UV_TOOL_DIR", str(tmp_path / "tools"))
    monkeypatch.setenv("UV_TOOL_BIN_DIR", str(tmp_path / "bin"))
    monkeypatch.setenv("UV_PYTHON", sys.executable)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    yield
    for folder in ("tools", "work/line"):
        shutil.rmtree(tmp_path / folder, ignore_errors=True)


def run(*command, code=0, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def follow(page, words, **replacements):
    """Run the page's one example that contains these words."""
    examples = re.findall("```sh\n(.*?)```", (CHECKOUT / page).read_text("utf-8"), re.DOTALL)
    (example,) = (each for each in examples if words in each)
    for old, new in {"LINE": shlex.quote(str(Path("line").absolute())), **replacements}.items():
        example = example.replace(old, new)
    run("sh", "-ec", example, cwd=CHECKOUT)


def installed(line, code=0):
    """Run a command of the installed tool, and return its JSON."""
    program = Path(os.environ["UV_TOOL_BIN_DIR"], "inspkg")
    return json.loads(run(program, "--json", *line.split(), code=code))


def release_on(provider):
    assert installed(f"gate cap --provider {provider}")["provider"] == provider
    assert installed(f"export cap --provider {provider} --reason test")["version"] == 2
    installed(f"apply cap@2 --site {SITE} --reason test")
    self_test = installed(f"history --site {SITE}")[-1]["details"]["act"]["self_test"]
    assert f"({provider.removesuffix('ExecutionProvider')})" in self_test
    results = installed("run --station station images")
    assert [result["decision"] for result in results] == 3 * ["NG"] + 3 * ["OK"]


def in_line_program(source):
    return run("line/bin/python", "-c", source).split()


@pytest.fixture
def line_program(running):
    run(sys.executable, "-m", "venv", "line")
    run("uv", "pip", "install", "--python", "line", "opencv-python", "onnxruntime-openvino")
    assert in_line_program(OWN_LIBRARIES) == ["True", "True"]


def test_the_readme_installs_the_whole_tool(tmp_path):
    follow("README.md", "uv tool install", **{"inspkg demo": ""})
    assert "The audit passed" in run(tmp_path / "bin/inspkg", "demo")


def test_pip_alone_installs_the_whole_tool():
    follow(INSTALL, "-m venv", **{".venv": shlex.quote(str(Path("line").absolute()))})
    assert "The audit passed" in run("line/bin/inspkg", "demo")
    assert in_line_program("import cv2; print(cv2.__name__)") == ["cv2"]


def test_a_line_program_keeps_its_own_libraries(line_program):
    for _ in ("install", "upgrade"):
        follow(INSTALL, "--excludes")
        assert in_line_program(OWN_LIBRARIES) == ["True", "True"]
    assert in_line_program(LINE_PROGRAM) == ["OK", "NG"]


def test_overwritten_libraries_can_be_restored(line_program):
    run("line/bin/pip", "install", CHECKOUT)
    assert in_line_program(OWN_LIBRARIES) == ["False", "False"]
    follow(INSTALL, "uv pip uninstall")
    assert in_line_program(OWN_LIBRARIES) == ["True", "True"]
    assert in_line_program(LINE_PROGRAM) == ["OK", "NG"]


def test_a_build_of_onnxruntime_runs_a_release(running):
    follow(PROVIDERS, "--excludes")
    release_on("OpenVINOExecutionProvider")


def test_the_openvino_plugin_runs_a_release_only_on_intel(running):
    follow(PROVIDERS, "onnxruntime-ep-")
    if "GenuineIntel" in Path("/proc/cpuinfo").read_text():
        release_on("OpenVINOExecutionProvider")
    else:
        assert installed("gate cap --provider openvino", code=3)["type"] == "ProviderHasNoDevice"


def test_the_webgpu_plugin_runs_a_release(running, monkeypatch, tmp_path):
    follow(PROVIDERS, "onnxruntime-ep-", openvino="webgpu")
    monkeypatch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    monkeypatch.setenv("VK_DRIVER_FILES", str(CHROMIUM / "vk_swiftshader_icd.json"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(CHROMIUM))
    release_on("WebGpuExecutionProvider")
    python = tmp_path / "tools/inspkg/bin/python"
    assert run(python, "-c", OWN_PLUGIN + 2 * LINE_PROGRAM).split() == 2 * ["OK", "NG"]

    # WebGPU has no operator for float64, so onnxruntime gives this whole model to the CPU.
    graph = (
        "(double[1, 1, 8, 8] image) => (double score) { score = ReduceMax<keepdims = 0>(image) }"
    )
    onnx.save(make_model(graph), "model.onnx")
    assert installed("gate cap", code=3)["type"] == "ProviderNotUsed"
