"""A new model must be no worse than the model that a site runs."""

from pathlib import Path

from plant import SITE, append, does, save_brightness_model, save_gray, says


def test_a_retrained_model_must_be_no_worse_than_the_one_that_runs(running):
    def retrained(gain, code):
        save_brightness_model(Path("model.onnx"), gain)
        return does("export cap --new-model", code=code)

    append("cap.toml", f'[gate]\nno_worse_than = "{SITE}"\n')
    assert "runs no other model" in does("export cap")
    assert f"no_worse_than.{SITE} none -> 1" in says("threshold history")
    save_gray("trial/good/pale.png", 120)
    does("dataset add cap only-good trial --role evaluation")
    assert "no evaluation set with good and defective" in retrained(0.95, 1)
    save_gray("trial/dent/faint.png", 130)
    does("dataset add cap trial trial --role evaluation")
    assert "escapes 0 -> 1 (dent/faint.png)" in retrained(0.95, 1)
    assert "false rejects 0 -> 1 (good/pale.png)" in retrained(1.1, 1)
    assert "no worse than cap@1" in retrained(1.01, 0)
    assert "no worse than cap@1" in says("show cap@3")
