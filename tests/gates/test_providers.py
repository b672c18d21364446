"""Execution providers. Azure's comes with onnxruntime, and takes no node of an ordinary model.

tests/installs/check_installs.py runs real plugins.
"""

import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from inspkg import Inspector
from inspkg_gates.engine import accelerators
from inspkg_gates.engine.providers import CPU, CUDA, TENSORRT, provider_named
from inspkg_gates.engine.runtime import RUNTIME, open_session
from inspkg_gates.errors import ProviderNotUsed
from inspkg_packager.recipe.schema import RuntimeSpec
from plant import SITE, ask, does, fails_with, failure, release, save_brightness_model, says

AVAILABLE = onnxruntime.get_available_providers()


def test_one_that_is_not_installed_is_named(running):
    for line in ("gate cap --provider abacus", "run --package cap@1 images --provider abacus"):
        assert "no provider abacus" in says(line, code=None)
    assert (
        failure("station provider abacus --station station", why="for a test", code=3)
        == "ProviderNotInstalled"
    )


@pytest.mark.skipif("AzureExecutionProvider" not in AVAILABLE, reason="this build lacks it")
def test_a_silent_fall_back_to_the_cpu_is_an_error(running):
    assert failure("export cap --provider azure", why="for a test", code=3) == "ProviderNotUsed"
    assert failure("export cap --provider azure", code=3, why="x1") == "ProviderNotUsed"
    assert "used CPU instead" in fails_with(
        "SelfTestFailed", "station provider azure --station station", why="for a test"
    )
    assert ask("history")[-1]["kind"] == "apply"


@pytest.mark.parametrize("provider", [name for name in AVAILABLE if "Azure" not in name])
def test_the_one_in_use_is_recorded_and_kept(running, provider):
    short = provider.removesuffix("ExecutionProvider")
    assert ask(f"export cap --provider {short.lower()}", why="x1")["gate"]["provider"] == provider
    with Inspector.from_station("station") as inspector:
        does(f"station provider {short} --station station")
        assert inspector.inspect("images/d240.png").decision == "NG"
        assert inspector._current()._pipeline.session.get_providers()[0] == provider
    assert "set at the line" in says("status")
    does("station provider gated --station station")
    assert "set at the line" not in says("status")
    release(0.52)
    assert ask("show cap@3")["runtime"]["provider"] == provider
    assert f"({short})" in ask(f"history --site {SITE}")[-1]["details"]["act"]["self_test"]


@pytest.fixture
def plugins(monkeypatch):
    """Two plugin packages: the library of one is missing, and the other cannot be imported."""
    Path("plugins").mkdir()
    Path("plugins/onnxruntime_ep_abacus.py").write_text(
        "def get_ep_names(): return ['AbacusExecutionProvider']\n"
        "def get_library_path(): return __file__ + '.so'\n"
    )
    Path("plugins/onnxruntime_ep_damaged.py").write_text("def get_ep")
    monkeypatch.syspath_prepend(Path("plugins").absolute())
    yield
    sys.modules.pop("onnxruntime_ep_abacus", None)


def test_a_plugin_that_does_not_load_is_an_error(prepared, plugins):
    assert "Abacus" in fails_with("ProviderNotInstalled", "gate cap --provider other", code=3)
    assert "abacus.py.so" in fails_with("ProviderFailed", "gate cap --provider abacus", code=3)


def test_the_cpu_imports_no_plugin(prepared, plugins):
    assert ask("gate cap")["provider"] == CPU
    assert "onnxruntime_ep_abacus" not in sys.modules


def saved_model(folder, gain=1.0):
    model = Path(folder, "model.onnx")
    model.parent.mkdir()
    save_brightness_model(model, gain)
    return model


def test_a_failed_call_is_not_tried_again_on_another_provider():
    assert not open_session(saved_model("cap"), RuntimeSpec(), RUNTIME, 1)._enable_fallback


def test_directml_gets_its_options_and_one_call_at_a_time(monkeypatch):
    monkeypatch.setattr(accelerators, "DIRECTML", CPU)  # DirectML exists only on Windows.
    options = onnxruntime.SessionOptions()
    options.execution_mode = onnxruntime.ExecutionMode.ORT_PARALLEL
    session = accelerators.accelerated_session(saved_model("cap"), options, CPU)
    assert not session.get_session_options().enable_mem_pattern
    assert session.get_session_options().execution_mode == onnxruntime.ExecutionMode.ORT_SEQUENTIAL

    meeting = threading.Barrier(2)
    real_run = onnxruntime.InferenceSession.run

    def run_after_meeting(*arguments):
        with suppress(threading.BrokenBarrierError):
            meeting.wait(timeout=0.1)
        return real_run(*arguments)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", run_after_meeting)
    feeds = [{"image": np.full((1, 1, 8, 8), level, np.float32)} for level in (0.25, 0.5)]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda feed: session.run(None, feed)[0], feeds)) == [0.25, 0.5]
    assert meeting.broken  # The two threads were never in `run` together.


def test_directml_is_found_by_its_usual_name(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["DmlExecutionProvider"])
    assert provider_named("DirectML") == provider_named("dml") == "DmlExecutionProvider"


def test_only_the_same_model_and_settings_share_tensorrt_engines(monkeypatch):
    options = onnxruntime.SessionOptions()
    old = saved_model("old")
    retrained = saved_model("retrained", gain=2.0)
    assert old.read_bytes() == retrained.read_bytes()  # Only model.onnx.data differs.
    folder = accelerators.engine_folder(old, options)
    unpacked_again = shutil.copytree("old", Path("elsewhere")) / "model.onnx"
    assert accelerators.engine_folder(unpacked_again, options) == folder

    folders = {folder, accelerators.engine_folder(retrained, options)}
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    folders.add(accelerators.engine_folder(old, options))
    monkeypatch.setattr(onnxruntime, "__version__", "99.0")
    folders.add(accelerators.engine_folder(old, options))
    assert len(folders) == 4


def test_tensorrt_is_started_with_its_cache_and_with_cuda(monkeypatch, capsys, tmp_path):
    """With no GPU, onnxruntime uses the CPU, and that is refused."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("preloaded"))
    accelerators._load_nvidia_libraries.cache_clear()
    asked = {}
    real_init = onnxruntime.InferenceSession.__init__

    def init_on_cpu(session, model, options, providers, **more):
        asked.update(providers)
        real_init(session, model, options, [CPU], **more)

    monkeypatch.setattr(onnxruntime.InferenceSession, "__init__", init_on_cpu)
    with pytest.raises(ProviderNotUsed):
        accelerators.accelerated_session(saved_model("cap"), onnxruntime.SessionOptions(), TENSORRT)
    assert list(asked) == [TENSORRT, CUDA]
    assert asked[TENSORRT]["trt_engine_cache_enable"] == "True"
    assert Path(asked[TENSORRT]["trt_engine_cache_path"]).is_dir()
    assert capsys.readouterr() == ("", "preloaded\n")
