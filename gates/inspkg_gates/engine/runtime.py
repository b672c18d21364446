"""Loads a model into onnxruntime, and describes the software and processor that run it."""

import platform
import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnxruntime
import PIL
import simplejpeg
from msgspec.structs import replace

from inspkg_gates.engine.accelerators import accelerated_session
from inspkg_gates.engine.providers import CPU, provider_named, short
from inspkg_gates.errors import ProviderFailed
from inspkg_gates.images.pixels import Array
from inspkg_packager.base.errors import BadInput, InspkgError
from inspkg_packager.package.evidence import Environment
from inspkg_packager.package.manifest import Runtime
from inspkg_packager.recipe.schema import Recipe, RuntimeSpec

Session: TypeAlias = onnxruntime.InferenceSession

RUNTIME = Runtime(
    onnxruntime=onnxruntime.__version__,
    provider=CPU,
    # Without this, int8 models overflow on x64 processors without VNNI. Others are unaffected.
    session_options={"session.x64quantprecision": "1"},
)

_LEVELS = {
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "none": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
}


def open_session(model: Path, spec: RuntimeSpec, runtime: Runtime, threads: int) -> Session:
    """Load a model into onnxruntime.

    The model is given by path. A model loaded from bytes would look for its weights in the working
    directory. The fallback is off, or onnxruntime would try a failed call again on the CPU.
    """
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = _LEVELS[spec.optimization]
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # Its errors reach us as exceptions.
    # A thread that spins between two layers saves a tenth of the time. By default it spins for
    # milliseconds, which makes a second camera on the same PC much slower.
    options.add_session_config_entry("session.intra_op.spin_duration_us", "30")
    for key, value in runtime.session_options.items():
        options.add_session_config_entry(key, value)
    provider = provider_named(runtime.provider)
    try:
        if provider == CPU:
            return Session(str(model), options, providers=[CPU], enable_fallback=False)
        return accelerated_session(model, options, provider)
    except InspkgError:
        raise
    except Exception as error:  # onnxruntime's errors share no base class.
        detail = plain_error(error).replace(f"Load model from {model} failed:", "")
        if provider != CPU:
            raise ProviderFailed(short(provider), RUNTIME.onnxruntime, detail) from error
        cause = f"onnxruntime {RUNTIME.onnxruntime} cannot load the model: {detail}"
        raise BadInput(cause, _advice_for_loading(runtime)) from error


def run_small_model(model: bytes, feeds: Iterable[dict[str, Array]]) -> list[Array]:
    """Return the first output for each feed, or nothing if onnxruntime cannot run the model."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = Session(model, options, providers=[CPU])
        return [session.run(None, feed)[0] for feed in feeds]
    except Exception:  # onnxruntime's errors share no base class.
        return []


def _advice_for_loading(runtime: Runtime) -> str:
    if runtime.onnxruntime == RUNTIME.onnxruntime:
        return "Export the model with an older opset or standard operators, or upgrade onnxruntime."
    return f"The model was tested with onnxruntime {runtime.onnxruntime}. Install that version."


def plain_error(error: Exception) -> str:
    """Return the text of an onnxruntime error as one sentence, without its codes."""
    text = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
    return text.rstrip(".") + "."


def on_provider(runtime: Runtime, provider: str | None) -> Runtime:
    """Return the runtime with another provider, or unchanged if none is given."""
    return replace(runtime, provider=provider_named(provider)) if provider else runtime


def environment(recipe: Recipe, runtime: Runtime) -> Environment:
    """Return the library versions, the provider and the processor that produce the scores."""
    libraries = {
        "inspkg": version("inspkg"),
        "numpy": np.__version__,
        "onnxruntime": onnxruntime.__version__,
        "pillow": PIL.__version__,
        "simplejpeg": simplejpeg.__version__,
    }
    methods = (getattr(step, "method", "") for step in recipe.input.steps)
    if recipe.image.bits > 8 or any(method.startswith("opencv") for method in methods):
        import cv2  # noqa: PLC0415 (slow to load, so only if it affects the score)

        libraries["opencv"] = cv2.__version__
    return Environment(libraries, runtime.provider, processor())


@cache
def processor() -> str:
    """Return the name of this machine's processor, with its system and vector unit."""
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    # Virtual machines of several generations have the same name, but different vector units.
    vector_units = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    details = " ".join([platform.system(), platform.machine(), *vector_units[-1:]])
    return f"{named[1] if named else platform.processor()} ({details})"
