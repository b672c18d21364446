"""Execution providers. Azure's comes with onnxruntime, and takes no node of an ordinary model."""

import onnxruntime
import pytest

from inspkg import Inspector
from plant import SITE, ask, does, fails_with, failure, release, says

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
