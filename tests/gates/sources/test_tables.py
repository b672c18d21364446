"""Golden tables, as people really save them."""

from pathlib import Path

import openpyxl
import pytest

from inspkg import BadInput
from inspkg.cli import hints
from inspkg_gates.errors import ErrorInGuessedText
from inspkg_gates.sources.reader import read_source
from inspkg_gates.tables.vocabulary import Vocabulary
from inspkg_packager.base import limits
from plant import ask, does, save_gray, write_inspection

CLEAN = "image,label,decision,score,part\nin/a.png,good,OK,0.125,7\nin/b.png,defective,NG,0.75,8\n"
EXPECTED = [("in/a.png", "good", "OK", 0.125, "7"), ("in/b.png", "defective", "NG", 0.75, "8")]


@pytest.fixture(autouse=True)
def images(own_folder):
    save_gray("in/a.png", 1)
    save_gray("in/b.png", 2)


def samples(path, **words):
    return [item.sample for item in read_source(Path(path), Vocabulary(**words)).items]


def read(content, **words):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return samples("t.csv", **words)


def essence(found):
    return [(s.image, s.label, s.decision, s.score, s.part) for s in found]


SEMICOLONS = CLEAN.replace(",", ";").replace("0.", "0,")
SAVED_AS = {
    "clean": CLEAN,
    "BOM and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "semicolons": SEMICOLONS,
    "sep line": f"sep=;\n{SEMICOLONS}",
    "titles": f"Golden set, line 2; March\n\n{CLEAN}",
    "empty rows": CLEAN.replace("7\n", "7\n\n,,,,\n") + ",,,,\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "repeated header": CLEAN.replace("7\n", "7\nimage,label,decision,score,part\n"),
    "upper case": CLEAN.upper(),
    "spaces": CLEAN.replace(",", " , "),
    "quoted": CLEAN.replace("0.125", '"0,125"').replace("0.75", '"0,75"'),
    "backslashes": CLEAN.replace("in/", ".\\in\\"),
    "scientific": CLEAN.replace("0.125", "1.25E-01"),
    "anomalib's names": CLEAN.replace(
        "image,label,decision,score", "image_path,gt_label,pred_label,pred_score"
    ),
    "training rows": CLEAN.replace("part", "part,split").replace("7", "7,Test", 1)
    + "gone.png,good,OK,0.1,9,train\n",
    "OK and NG": CLEAN.replace("good", "OK").replace("defective", "NG"),
    "pass and fail": CLEAN.replace("good,OK", "Pass,pass").replace("defective,NG", "Fail,FAIL"),
    "German": CLEAN.replace("good", "i.O.").replace("defective", "n.i.O."),
    "abnormal": CLEAN.replace("good", "normal").replace("defective", "abnormal"),
    "Korean": CLEAN.replace("good", "양품").replace("defective", "불량"),
    "Japanese": CLEAN.replace("good", "良品").replace("defective", "不良品").encode("cp932"),
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_a_table_reads_as_the_clean_one(content):
    assert essence(read(content)) == EXPECTED


@pytest.mark.parametrize("rows", [0, 300])
@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        *((word, "cp949") for word in ("찍힘", "스크래치", "표면 긁힘", "이물")),
        *((word, "cp932") for word in ("キズ", "打痕", "汚れ", "ひび割れ", "欠け")),
        *((word, "cp1252") for word in ("Beschädigung", "rayé", "Größe", "daño")),
    ],
)
def test_one_word_in_a_code_page_is_read_rightly_or_refused(word, encoding, rows):
    Path("t.csv").write_bytes(
        (
            f"image,label,defect\nin/a.png,good,\nin/b.png,NG,{word}\n" + "in/a.png,OK,\n" * rows
        ).encode(encoding)
    )
    try:
        assert samples("t.csv")[1].defect == word
    except ErrorInGuessedText as error:
        assert error.encoding in str(error)
        assert "--encoding" in hints.next_step(error)
    assert read_source(Path("t.csv"), Vocabulary(), encoding).items[1].sample.defect == word


def test_a_workbook_reads_as_the_clean_table():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Golden")
    for row in (["Line 2"], [], [None, "Image", "Label", "Decision", "Score", "Part"]):
        sheet.append(row)
    for *row, part in EXPECTED:
        sheet.append([None, *row, int(part)])
    book.save("t.xlsx")
    assert essence(samples("t.xlsx")) == EXPECTED
    sheet.merge_cells("F4:F5")
    book.save("t.xlsx")
    assert [sample.part for sample in samples("t.xlsx")] == ["7", "7"]
    book.copy_worksheet(sheet)
    book.save("t.xlsx")
    with pytest.raises(BadInput, match="on the sheets Golden, Golden Copy"):
        samples("t.xlsx")


UNCLEAR = {
    "bare digits": (CLEAN.replace("good", "0"), "row 2: the label '0' is ambiguous"),
    "unknown word": (CLEAN.replace("good", "godo"), "'godo' is not a known word"),
    "blank label": (CLEAN.replace("good", ""), "label is blank"),
    "missing file": (CLEAN.replace("b.png", "c.png"), "row 3: the image 'in/c.png' does not exist"),
    "no header": (CLEAN.replace("image", "Bild"), "no header row.*Bild, label"),
    "column twice": (CLEAN.replace("part", "label"), "label twice"),
    "misspelled": (CLEAN.replace("score", "scores"), "would not be used as the score"),
    "two labels": (CLEAN.replace("decision", "gt_label"), "label twice"),
    "a rounded serial number": (SEMICOLONS.replace(";7", ";2,60314E+13"), "Excel has rounded"),
    "two scores": (CLEAN.replace("score,part", "pred_score,anomaly_score"), "score twice"),
    "a model's score": (CLEAN.replace("score", "AI score"), "would not be used as the score"),
    "header with a blank": (",Bild,Urteil\n0,a.png,False\n1,b.png,True\n", "row is: Bild, Urteil"),
    "bare comma": (CLEAN.replace("0.125", "0,125"), "more cells than the header"),
    "open quote": (CLEAN.replace(",7", ',"7'), "never closed"),
    "thousands": (SEMICOLONS.replace("0,125", "1.250"), "thousands"),
    "percent": (CLEAN.replace("0.75", "75%"), "not a plain, finite number"),
    "half a reference": (CLEAN.replace("0.75", ""), "row 3: the score is blank"),
    "NaN": (CLEAN.replace("0.75", "nan"), "not a plain, finite number"),
    "ERROR": (CLEAN.replace("NG", "ERROR"), "cannot be a reference"),
    "no rows": ("image,label\n", "no rows"),
    "empty": ("", "no header row"),
    "binary": (bytes(range(256)) * 4, "not text|no header row"),
}


@pytest.mark.parametrize(("content", "message"), UNCLEAR.values(), ids=UNCLEAR)
def test_an_unclear_table_names_the_cause(content, message):
    with pytest.raises(BadInput, match=message):
        read(content)


def test_a_score_under_another_name_is_never_a_group():
    found = read(CLEAN.replace("part", "pred_score"))
    assert [(sample.score, sample.groups) for sample in found] == [(0.125, {}), (0.75, {})]


def test_digits_work_once_one_is_explained():
    table = "image,label\nin/a.png,0\nin/b.png,1\n"
    assert [s.label for s in read(table, defective=["1"])] == ["good", "defective"]
    assert [s.label for s in read(table, good=["1"])] == ["defective", "good"]
    with pytest.raises(BadInput, match="both"):
        read(table, good=["1"], defective=["1"])


def test_the_command_line_names_the_flags_for_an_ambiguous_word(registry):
    write_inspection()
    Path("t.csv").write_text(CLEAN.replace("good", "0"))
    refusal = ask("golden set cap t.csv", why="first", code=2)
    assert refusal["type"] == "AmbiguousWord"
    assert "--good 0" in refusal["next_step"]


def test_too_many_rows_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "TABLE_ROWS", 1)
    with pytest.raises(BadInput, match="more than 1 rows"):
        read(CLEAN)


def folder(*names):
    for level, name in enumerate(names):
        save_gray(f"set/{name}", level)
    return "set"


def test_duplicates_and_damage_are_named(registry):
    write_inspection()
    folder("good/a.png", "crack/b.png")
    save_gray("set/good/copy.png", 0)
    made = ask("golden set cap set", why="first")
    assert made["images"] == 2
    assert "good/copy.png and good/a.png" in made["notes"][-1]
    save_gray("set/crack/twin.png", 0)
    assert "good/a.png and crack/twin.png (in label)" in does("golden set cap set", code=2)
    Path("set/crack/twin.png").write_text("not an image")
    assert "crack/twin.png: The file is not" in does("golden set cap set", code=2)
