"""Tables and logs in Korean, Japanese and Western encodings are read correctly or refused."""

from pathlib import Path

import pytest

from inspkg import TableOptions
from inspkg.cli import hints
from inspkg_gates.errors import ErrorInGuessedText, UnreadableText
from inspkg_gates.logs.rows import LogOptions, read_logs
from inspkg_gates.sources.reader import read_source
from inspkg_gates.sources.results import read_results
from inspkg_gates.tables.vocabulary import Vocabulary
from plant import save_gray

PATH = Path("t.csv")
LABELS = {"cp949": ("양품", "불량"), "cp932": ("良品", "不良品"), "cp1252": ("IO", "NIO")}
WORDS = [
    *((word, "cp949") for word in ("찍힘", "스크래치", "표면 긁힘", "이물")),
    *((word, "cp932") for word in ("キズ", "打痕", "汚れ", "ひび割れ", "表面")),
    *((word, "cp1252") for word in ("Beschädigung", "rayé", "Größe", "daño")),
]
LONG_LOG = "part,score\n" + "".join(f"{'x' * 200}{number},0.25\n" for number in range(6000))


def results(encoding=None):
    items = read_results(PATH, TableOptions(encoding=encoding), None).items
    return [(item.name, item.label, item.part) for item in items]


def assert_names_the_encoding(error):
    assert error.encoding in str(error)
    assert "--encoding" not in str(error)
    assert "--encoding" in hints.next_step(error)


@pytest.mark.parametrize("foreign", ["label", "image", "part", "label image part"])
@pytest.mark.parametrize(("word", "code_page"), WORDS)
def test_a_label_a_file_or_a_part_is_never_misread(word, code_page, foreign):
    good, defective = LABELS[code_page] if "label" in foreign else ("good", "defective")
    image = word if "image" in foreign else "a"
    part = word if "part" in foreign else "p"
    text = (
        "image,label,decision,part\r\n"
        f"{image}1.png,{good},OK,{part}1\r\n{image}2.png,{defective},NG,{part}2\r\n"
    )
    expected = [(f"{image}1.png", "good", f"{part}1"), (f"{image}2.png", "defective", f"{part}2")]
    for unicode in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"):
        PATH.write_bytes(text.encode(unicode))
        assert results() == expected
    PATH.write_bytes(text.encode(code_page))
    assert results(code_page) == expected
    try:
        assert results() == expected
    except ErrorInGuessedText as error:
        assert_names_the_encoding(error)


@pytest.mark.parametrize(("word", "code_page"), WORDS)
def test_free_text_is_refused_in_a_table_and_ignored_in_a_log(word, code_page, caplog):
    save_gray("a.png", 1)
    text = f"image,label,decision,score,comment\na.png,good,OK,0.5,{word}\n"
    PATH.write_bytes(text.encode(code_page))
    with pytest.raises(ErrorInGuessedText) as raised:
        read_source(PATH, Vocabulary())
    assert_names_the_encoding(raised.value)
    assert results(code_page) == [("a.png", "good", None)]
    assert len(list(read_logs([PATH], LogOptions()))) == 1
    (note,) = caplog.messages
    assert raised.value.encoding in note


def test_zero_bytes_after_a_power_cut_do_not_confirm_a_guess():
    log = "score,decision,defect\n" + "0.1,OK,\n" * 200 + "0.9,NG,傷\n"
    PATH.write_bytes(log.encode("cp932") + bytes(40))
    with pytest.raises(ErrorInGuessedText):
        list(read_logs([PATH], LogOptions()))


@pytest.mark.parametrize("encoding", ["utf-8", "cp949"])
def test_korean_after_a_long_ascii_start_is_never_misread(encoding):
    PATH.write_bytes(f"{LONG_LOG}상판,0.5\n".encode(encoding))
    try:
        assert list(read_logs([PATH], LogOptions()))[-1].part == "상판"
    except ErrorInGuessedText as error:
        assert encoding != "utf-8"
        assert_names_the_encoding(error)


@pytest.mark.parametrize("encoding", ["utf-8", "no-such-encoding"])
def test_a_wrong_encoding_is_named(encoding):
    PATH.write_bytes("label,decision\n불량,NG\n".encode("cp949"))
    with pytest.raises(UnreadableText) as raised:
        results(encoding)
    assert raised.value.encoding == encoding
    assert_names_the_encoding(raised.value)
