"""Windows cannot delete or replace a file that a program has open, such as a model's weights."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from inspkg import Inspector
from inspkg_packager.base import disk
from inspkg_packager.station.folder import Station
from plant import (
    SITE,
    ask,
    does,
    edit,
    fails_with,
    make_model,
    release,
    release_folder,
    says,
)

# onnxruntime copies small weights, but keeps a file with large weights open.
LARGE_WEIGHTS = """(float[1, 1, 8, 8] image) => (float score) {
    gained = Mul(image, gain)
    score = ReduceMean<keepdims = 0>(gained)
}"""


@pytest.fixture
def large(prepared):
    """The site runs cap@1, whose weights stay open for as long as it is loaded."""
    model = make_model(LARGE_WEIGHTS, gain=np.ones((64, 1, 8, 8), np.float32))
    Path("model.onnx.data").unlink()
    onnx.save(model, "model.onnx", save_as_external_data=True, location="model.onnx.data")
    does(f"site add {SITE} --dir station")
    release(0.51)


def folders():
    return sorted(path.name for path in Path("station/releases").iterdir())


def test_a_closed_inspector_has_no_file_open(large):
    inspector = Inspector.from_station("station")
    assert inspector.inspect("images/g10.png").decision == "OK"
    with pytest.raises(OSError):
        disk.remove_folder(release_folder())
    inspector.close()
    disk.remove_folder(release_folder())


def test_a_failed_self_test_leaves_nothing_behind(large, monkeypatch):
    release(0.52, apply=False)
    before = folders()
    monkeypatch.setattr("inspkg_packager.recipe.schema.GateLimits.reproduces", lambda *_: False)
    assert "self-test" in does(f"apply cap@2 --site {SITE}", code=1)
    assert folders() == before


def test_a_package_is_repaired_while_the_line_runs_it(large):
    weights = release_folder() / "model/model.onnx.data"
    with Inspector.from_station("station") as inspector:
        in_use = weights.stat().st_ino
        for wrong in ("0.95", "0.99"):
            edit(release_folder() / "thresholds.json", "0.51", wrong)
            does(f"apply cap@1 --site {SITE}")
            assert wrong in Path("station/releases/.damaged/thresholds.json").read_text()
        assert weights.stat().st_ino == in_use  # Wine would let its folder be renamed.
        assert inspector.inspect("images/d240.png").decision == "NG"
    station = Station(Path("station"))
    assert station.damage(*station.state.releases) is None


def test_a_repair_names_the_damaged_file_that_is_open(running):
    thresholds = release_folder() / "thresholds.json"
    edit(thresholds, "0.5", "0.95")
    with thresholds.open():
        assert "thresholds.json" in does(f"apply cap@1 --site {SITE}", code=3)
    assert ask("history")[-1]["kind"] == "apply-refused"
    does(f"apply cap@1 --site {SITE}")
    assert "0.95" not in thresholds.read_text()


def test_an_open_file_stops_the_pruning_of_no_other_package(running):
    oldest = release_folder()
    for reject in (0.52, 0.53, 0.54):
        release(reject)
    with (oldest / "model/model.onnx").open():
        fails_with("PruningIncomplete", "station prune --station station --keep 1", code=3)
        assert len([name for name in folders() if not name.startswith(".")]) == 2
    says("station prune --station station --keep 1")
    assert len(folders()) == 2
    says("station check --station station")
