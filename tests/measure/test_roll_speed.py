"""For roll material, the takt time follows from the speed, the width and the frame's area."""

import pytest

from plant import append, ask, does, edit, rows, says


def test_a_roll_gives_the_takt_time_for_the_gate_and_the_log(prepared, tmp_path):
    append("cap.toml", "[gate]\nroll_m_per_min = 0.6\nroll_width_mm = 32\n")
    assert "mm_per_pixel" in says("gate cap", code=2)
    edit("cap.toml", "bits = 8", "mm_per_pixel = 20")
    # A frame covers 320 x 240 mm, which is 2.4 m of a roll that is 32 mm wide.
    assert ask("gate cap")["speed"]["takt_ms"] == pytest.approx(4 * 60_000)
    assert "runs at 0.6 m/min" in does("export cap")
    says("run --package cap@1 images/g10.png --log", tmp_path / "logs")
    assert [row["over_takt"] for row in rows(*(tmp_path / "logs").glob("*.csv"))] == ["0"]
    edit("cap.toml", "0.6", "6e9")
    assert "takt_ms" in ask("gate cap", code=1)["refusals"][0]
