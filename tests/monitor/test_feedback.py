"""From the line's results back into the sets, and on to a retrained model."""

from pathlib import Path

import openpyxl

from plant import SITE, active, append, ask, does, save_brightness_model, save_gray, says


def judge(verdicts, path="feedback.xlsx"):
    """Fills the sheet in as an operator would. Returns the names of all its images."""
    book = openpyxl.load_workbook(path)
    header, *rows = book.active.iter_rows()
    columns = {cell.value: place for place, cell in enumerate(header)}
    for row in rows:
        if verdict := verdicts.get(Path(row[0].value).stem):
            row[columns["verdict"]].value, row[columns["by"]].value = verdict, "night shift"
    book.save(path)
    return [Path(row[0].value).stem for row in rows]


def capture(**levels):
    for name, level in levels.items():
        save_gray(f"captures/{name}.png", level)
    return [row["decision"] for row in ask("run --station station captures --log logs")]


def test_the_whole_way_round(running):
    assert capture(fine=30, missed=120, scratched=200) == ["OK", "OK", "NG"]
    says("feedback sheet cap logs")
    assert "no verdict yet" in does("feedback add cap feedback.xlsx --to golden", code=2)
    assert judge({"scratched": "불량"}) == ["scratched"]
    says("feedback sheet cap logs --part missed.png -o complaint.xlsx")
    judge({"missed": "NG"}, "complaint.xlsx")
    for sheet in ("feedback.xlsx", "complaint.xlsx"):
        assert ask(f"feedback add cap {sheet} --to golden", why="complaint 4471")["defective"] == 1
    assert ask("feedback add cap complaint.xlsx --to golden", why="twice")["known"] == 1
    assert "judged by night shift" in says("history")

    assert "accept cap --all missed.png" in does("export cap", code=1)
    assert "a number will not do" in does("golden accept cap --all --escapes 1", code=1)
    assert "missed.png" in does("golden set cap golden.csv --escapes 2", code=1)
    does("threshold set cap reject=0.45")
    does("export cap")
    does(f"apply cap@2 --site {SITE}")
    assert (active(), capture()) == ({"cap": 2}, ["OK", "NG", "NG"])
    assert ask("audit")["passed"]


def test_an_escape_can_be_accepted_by_name(prepared):
    Path("complaints.csv").write_text(f"image,verdict\n{save_gray('returned.png', 20)},defective\n")
    does("feedback add cap complaints.csv --to golden")
    does("export cap", code=1)
    does("golden accept cap returned.png")
    does("export cap")
    assert ask("feedback add cap complaints.csv --to golden", why="again")["defective"] == 1
    does("export cap", code=1)
    Path("complaints.csv").write_text("image,verdict\nreturned.png,good\n")
    assert "never relabels" in does("feedback add cap complaints.csv --to golden", code=1)


def test_parts_stay_together_and_a_set_exports_as_folders(prepared):
    levels = {"a1": 200, "a2": 21, "b1": 22, "b2": 23, "c1": 130, "c2": 24}
    rows = (
        f"{save_gray(f'{name}.png', level)},7,{name[1]},{'NG' if level > 128 else 'OK'}\n"
        for name, level in levels.items()
    )
    Path("log.csv").write_text("image,part,view,result\n" + "".join(rows))
    says("feedback sheet cap log.csv")
    assert judge({"a1": "defective", "c1": "good"}) == ["a1", "a2", "c1", "c2"]
    assert "--role" in does("feedback add cap feedback.xlsx --to retrain", code=2)
    does("feedback add cap feedback.xlsx --to retrain --role training")
    assert "learned from or tested on" in does(
        "feedback add cap feedback.xlsx --to test --role evaluation", code=1
    )
    Path("more.csv").write_text(
        "image,part,view,verdict,defect\nb1.png,7,1,bad,../con\nb2.png,7,2,,\n"
    )
    does("feedback add cap more.csv --to retrain")

    says("dataset export cap retrain out")
    assert sorted(
        path.relative_to("out/images").as_posix() for path in Path("out").rglob("*.png")
    ) == [
        *(f"defective/{name}.png" for name in ("a1", "a2", "b1", "b2")),
        *("good/c1.png", "good/c2.png"),
    ]
    assert ask("evaluate cap --set out/set.csv")["reviews"]["of"] == 3
    assert "not empty" in says("dataset export cap retrain out", code=2)
    assert ask("audit")["passed"]


def test_a_retrained_model_is_held_to_the_one_that_runs(running):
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


def test_a_verdict_counts_only_for_what_was_judged(running):
    capture(last=200)
    says("feedback sheet cap logs")
    judge({"last": "good"})
    save_gray("captures/last.png", 250)
    assert "no longer the picture" in does("feedback add cap feedback.xlsx --to golden", code=2)
    rows = "images/g10.png,7,1,OK,good\ncaptures/last.png,7,2,NG,\n"
    Path("half.csv").write_text(f"image,part,view,line_decision,verdict\n{rows}")
    assert "was NG at the line" in does("feedback add cap half.csv --to golden", code=2)
