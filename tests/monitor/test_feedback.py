"""Feedback sheets: from the line's results back into the sets."""

from pathlib import Path

import openpyxl

from plant import SITE, active, ask, does, fails_with, failure, save_gray, says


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
    assert "A number is not enough" in fails_with(
        "LineDefectsNotNamed", "golden accept cap --all --escapes 1", why="for a test"
    )
    assert "missed.png" in fails_with(
        "LineDefectsNotNamed", "golden set cap golden.csv --escapes 2", why="for a test"
    )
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
    assert (
        failure("feedback add cap complaints.csv --to golden", why="for a test") == "LabelConflict"
    )


def test_parts_stay_together_and_a_set_exports_as_folders(prepared):
    levels = {"a1": 200, "a2": 21, "b1": 22, "b2": 23, "c1": 130, "c2": 24}
    rows = (
        f"{save_gray(f'{name}.png', level)},7,{name[1]},{'NG' if level > 128 else 'OK'}\n"
        for name, level in levels.items()
    )
    Path("log.csv").write_text("image,part,view,result\n" + "".join(rows))
    says("feedback sheet cap log.csv")
    assert judge({"a1": "defective", "c1": "good"}) == ["a1", "a2", "c1", "c2"]
    assert "--role" in fails_with(
        "RoleNeeded", "feedback add cap feedback.xlsx --to retrain", why="for a test", code=2
    )
    does("feedback add cap feedback.xlsx --to retrain --role training")
    to_test_set = "feedback add cap feedback.xlsx --to test --role evaluation"
    assert failure(to_test_set, why="for a test") == "TrainingAndTestOverlap"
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


def test_a_verdict_counts_only_for_what_was_judged(running):
    capture(last=200)
    says("feedback sheet cap logs")
    judge({"last": "good"})
    save_gray("captures/last.png", 250)
    assert "no longer the picture" in does("feedback add cap feedback.xlsx --to golden", code=2)
    rows = "images/g10.png,7,1,OK,good\ncaptures/last.png,7,2,NG,\n"
    Path("half.csv").write_text(f"image,part,view,line_decision,verdict\n{rows}")
    assert "was NG at the line" in does("feedback add cap half.csv --to golden", code=2)


def test_a_file_that_the_camera_has_replaced_is_not_listed(running):
    capture(first=200, second=210)
    save_gray("captures/first.png", 30)
    assert "now has another frame" in says("feedback sheet cap logs")
    assert judge({}) == ["second"]
