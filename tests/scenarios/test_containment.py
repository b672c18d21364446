"""Three lots ran under a bad package. Which parts would the good package have stopped?"""

import zipfile
from pathlib import Path

import numpy as np
import pytest

from inspkg import Inspector
from inspkg_gates.tables.workbooks import sheets_of
from plant import ask, does, failure, release, save_brightness_model, save_gray, says

# The gray level of each part. cap@1 rejects from 128 up, and the bad cap@2 only from 138 up.
LOTS = {"A": [20, 130, 200], "<b>=B": [100, 127, 150], "C": [128, 136, 137, 60]}


def changes(found):
    return [(each["lot"], each["part"], each["was"], each["now"]) for each in found["changed"]]


def run_lots(**options):
    """The camera has one file, and writes every frame to it."""
    with Inspector.from_station("station", log="logs", **options) as inspector:
        for lot, levels in LOTS.items():
            for level in levels:
                views = {"top": save_gray("camera.png", level), "side": np.full((12, 16), 50, "u1")}
                inspector.inspect_part(views, part=f"p{level}", lot=lot)


def export_other_model(gain):
    save_brightness_model(Path("model.onnx"), gain)
    Path("golden.csv").write_text(
        "\n".join(row.rpartition(",")[0] for row in Path("golden.csv").read_text().splitlines())
    )
    does("golden set cap golden.csv")
    does("export cap --new-model")


@pytest.fixture
def bad_package(running):
    release(0.54)


def test_scores_name_the_parts_when_only_a_threshold_was_wrong(bad_package):
    run_lots()
    found = ask("replay cap@1 logs")
    passed = [("A", "p130"), ("C", "p128"), ("C", "p136"), ("C", "p137")]
    assert changes(found) == [(*part, "OK", "NG") for part in passed]
    assert (found["from_scores"], found["unchecked"]) == (10, 0)
    assert {each["lot"]: each["changed"] for each in found["lots"]} == {"A": 1, "<b>=B": 0, "C": 3}
    (day,) = found["days"]
    assert (day["was"], day["now"]) == ({"OK": 8, "NG": 2}, {"OK": 4, "NG": 6})
    assert changes(ask("replay cap@1 logs --lot A")) == [("A", "p130", "OK", "NG")]
    assert failure("replay cap@1 logs --lot a", code=2) == "BadInput"
    assert failure("replay cap@1 logs --until 2001-01-01", code=2) == "BadInput"

    # With another model, the one file that is left proves nothing about the earlier parts.
    export_other_model(1.1)
    found = ask("replay cap@3 logs")
    assert (found["changed"], found["unchecked"]) == ([], 10)


def test_saved_frames_name_the_parts_for_another_model(bad_package):
    run_lots(save_frames=True, ok_share=1)
    export_other_model(1.1)  # It rejects from 126 up.
    found = ask("replay cap@3 logs -o lots.xlsx")
    passed = [("<b>=B", "p127"), ("A", "p130"), ("C", "p128"), ("C", "p136"), ("C", "p137")]
    assert changes(found) == [(*part, "OK", "NG") for part in passed]
    assert (found["from_images"], found["unchecked"]) == (10, 0)
    rows = [cells for _, cells in sheets_of(Path("lots.xlsx"))["Changed parts"]]
    assert [tuple(row[:2]) for row in rows[1:]] == passed
    assert sum("media/" in name for name in zipfile.ZipFile("lots.xlsx").namelist()) == 5

    # Someone replaces the saved frame of one part.
    top_of_p130 = sorted(Path("logs/frames").glob("*/*"))[2]
    save_gray(top_of_p130, 10)
    assert "NOT CHECKED" in says("replay cap@3 logs -o lots.html")
    page = Path("lots.html").read_text(encoding="utf-8")
    assert page.count("<img") == 4
    assert "lot &lt;b&gt;=B" in page
    assert "<b>=B" not in page
    lots = {each["lot"]: each for each in ask("replay cap@3 logs")["lots"]}
    assert (lots["A"]["changed"], lots["A"]["unchecked"]) == (0, 1)
