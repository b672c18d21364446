"""Starts a session on a provider other than the CPU, with what that provider needs."""

import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import onnxruntime

from inspkg_gates.engine.plugins import add_plugin, installed_plugins
from inspkg_gates.engine.providers import (
    CUDA,
    DIRECTML,
    TENSORRT,
    ask_for_assignment,
    check_in_use,
)
from inspkg_packager.base.disk import file_sha256
from inspkg_packager.base.documents import fingerprint


class SerialSession(onnxruntime.InferenceSession):  # type: ignore[misc]
    """A session that several threads can share, but that runs one call at a time."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._running = Lock()

    def run(self, *args: Any, **kwargs: Any) -> Any:
        """Wait until no other thread runs the model, and then run it."""
        with self._running:
            return super().run(*args, **kwargs)


def accelerated_session(
    model: Path, options: onnxruntime.SessionOptions, provider: str
) -> onnxruntime.InferenceSession:
    """Load a model on a provider, and check that the provider runs it."""
    session_type = onnxruntime.InferenceSession
    providers: dict[str, dict[str, str]] = {provider: {}}
    ask_for_assignment(options)
    if provider in (CUDA, TENSORRT):
        _load_nvidia_libraries()
    if library := installed_plugins().get(provider):
        add_plugin(options, provider, library)
        providers = {}  # A list of providers would replace the plugin in the options.
    elif provider == TENSORRT:
        folder = engine_folder(model, options)
        folder.mkdir(parents=True, exist_ok=True)
        engines = {"trt_engine_cache_enable": "True", "trt_engine_cache_path": str(folder)}
        providers = {TENSORRT: engines, CUDA: {}}  # CUDA runs the operators that TensorRT lacks.
    elif provider == DIRECTML:  # Its documentation demands these three things.
        options.enable_mem_pattern = False
        options.execution_mode = onnxruntime.ExecutionMode.ORT_SEQUENTIAL
        session_type = SerialSession
    session = session_type(str(model), options, list(providers.items()), enable_fallback=False)
    check_in_use(session, provider)
    return session


def engine_folder(model: Path, options: onnxruntime.SessionOptions) -> Path:
    """Return the folder for the TensorRT engines of exactly this model.

    onnxruntime names an engine after the model's file name and tensor names, and not after its
    weights. In a shared folder, a retrained model would get the engine of the old model.
    The folder is not in the station, because an engine is not signed and fits only this PC.
    """
    from platformdirs import user_cache_path  # noqa: PLC0415 (a line on the CPU does not load it)

    files = {
        file.relative_to(model.parent).as_posix(): file_sha256(file)
        for file in model.parent.rglob("*")
        if file.is_file()
    }
    level = options.graph_optimization_level.name
    key = fingerprint(sorted(files.items()), level, onnxruntime.__version__)
    return user_cache_path("inspkg", appauthor=False) / "tensorrt" / key


@cache
def _load_nvidia_libraries() -> None:
    """Load CUDA and cuDNN from pip's packages, where the system does not look for them."""
    with redirect_stdout(sys.stderr):  # It prints its problems, and they would damage our JSON.
        onnxruntime.preload_dlls()
