"""The one place that loads a model into onnxruntime, and says what it runs on."""

import platform
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnxruntime
import PIL
import simplejpeg
from msgspec.structs import replace

from inspkg_gates.engine.providers import CPU, ask_for_assignment, check_in_use, provider_named
from inspkg_packager.base.errors import BadInput
from inspkg_packager.package.evidence import Environment
from inspkg_packager.package.manifest import Runtime
from inspkg_packager.recipe.schema import Recipe, RuntimeSpec

Session: TypeAlias = onnxruntime.InferenceSession

RUNTIME = Runtime(
    onnxruntime=onnxruntime.__version__,
    provider=CPU,
    # Without this, int8 models overflow on x64 processors that lack VNNI. Others are unaffected.
    session_options={"session.x64quantprecision": "1"},
)

_LEVELS = {
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "none": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
}


def open_session(model: Path, spec: RuntimeSpec, runtime: Runtime, threads: int) -> Session:
    """By path: a model loaded from bytes takes its weights from the working directory."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = _LEVELS[spec.optimization]
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Its errors reach us as exceptions.
    # Idle threads would spin on cores that the camera software needs, and gain next to nothing.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for key, value in runtime.session_options.items():
        options.add_session_config_entry(key, value)
    if (provider := provider_named(runtime.provider)) != CPU:
        ask_for_assignment(options)
    try:
        session = Session(str(model), options, providers=[provider], enable_fallback=False)
    except Exception as error:  # onnxruntime's errors share no base class.
        detail = plain_error(error).replace(f"Load model from {model} failed:", "")
        advice = (
            "Export it with an older opset or standard operators, or upgrade onnxruntime."
            if runtime.onnxruntime == RUNTIME.onnxruntime
            else f"It was gated with onnxruntime {runtime.onnxruntime}; install that version."
        )
        cause = f"onnxruntime {RUNTIME.onnxruntime} cannot load the model: {detail}"
        raise BadInput(cause, advice) from error
    session.disable_fallback()  # or a failed call would be tried again on the CPU
    if provider != CPU:
        check_in_use(session, provider)
    return session


def plain_error(error: Exception) -> str:
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
    return text.rstrip(".") + "."


def on_provider(runtime: Runtime, provider: str | None) -> Runtime:
    return replace(runtime, provider=provider_named(provider)) if provider else runtime


def environment(recipe: Recipe, runtime: Runtime) -> Environment:
    libraries = {
        "inspkg": version("inspkg"),
        "numpy": np.__version__,
        "onnxruntime": onnxruntime.__version__,
        "pillow": PIL.__version__,
        "simplejpeg": simplejpeg.__version__,
    }
    methods = (getattr(step, "method", "") for step in recipe.input.steps)
    if recipe.image.bits > 8 or any(method.startswith("opencv") for method in methods):
        import cv2  # Only where it has a hand in the score, since it is slow to load.

        libraries["opencv"] = cv2.__version__
    return Environment(libraries, runtime.provider, processor())


@cache
def processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    # Virtual machines share a model name across generations; their vector units tell them apart.
    vector_units = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    details = " ".join([platform.system(), platform.machine(), *vector_units[-1:]])
    return f"{named[1] if named else platform.processor()} ({details})"
