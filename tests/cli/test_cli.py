"""What all commands share: errors, the registry option, prompts, text and the demo."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from inspkg.cli import main
from inspkg_packager.base.times import parse_time
from plant import ask, does, failure, process, save_gray, says

unix_only = pytest.mark.skipif(os.name == "nt", reason="needs a Unix terminal or time zone")


def test_errors_are_json_too():
    assert "no registry" in ask("status", code=2)["error"]
    assert "--site" in ask("apply cap@1", why="x1", code=2)["error"]


def test_the_registry_is_found_upward_or_named(prepared, monkeypatch):
    here = Path.cwd()
    monkeypatch.chdir("images")
    assert ask("gate cap")["passed"]
    monkeypatch.chdir(here.parent)
    says("history", code=2)
    assert ask("history --registry", here) == ask("--registry", here / ".inspkg", "history")
    monkeypatch.setenv("INSPKG_REGISTRY", str(here))
    assert len(ask("threshold history")) == 1


def test_init_never_replaces_a_registry_or_a_key(registry):
    assert failure("init") == "RegistryExists"
    says("init --name admin --registry ../second")
    assert says("key show") == Path("key.pem").read_text()


def test_users_text_stays_text(prepared):
    reason = "[bold]x[/] '; DROP TABLE entry; -- {0} %s"
    does("threshold set cap reject=0.51", why=reason)
    assert reason in says("threshold history")
    assert "control character" in does("threshold set cap reject=0.5", why="a\x1b[2J", code=2)


@pytest.mark.parametrize("at_terminal", [False, True])
def test_a_table_never_reads_a_file_name_as_markup(exported, monkeypatch, capsys, at_terminal):
    """Only a terminal gets its tables from rich, which is what reads markup."""
    image = save_gray("[red]a.png", 3)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: at_terminal)
    main(["run", "--package", "cap@1", str(image)], standalone_mode=False)
    assert "[red]a.png" in capsys.readouterr().out


@pytest.mark.skipif(os.name == "nt", reason="Windows always gets UTF-8")
def test_korean_text_survives_a_western_console(prepared):
    does("threshold set cap reject=0.51", why="조명 교체")
    done = process("threshold", "history", env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert (done.returncode, done.stderr) == (0, "")
    assert r'"\uc870\uba85 \uad50\uccb4"' in done.stdout


def test_run_reports_every_image_and_any_error_exits_1(exported):
    Path("images/cut.png").write_bytes(Path("images/g10.png").read_bytes()[:-20])
    Path("images/Thumbs.db").write_text("x")
    Path("images/odd.webp").write_text("x")
    Path("images/g60.png").rename("images/g60")
    rows = ask(f"run --package {exported} images gone.png", code=1)
    assert {Path(row["image"]).name: row["decision"] for row in rows} == {
        **dict.fromkeys(("g10.png", "g60", "g110.png"), "OK"),
        **dict.fromkeys(("d140.png", "d160.png", "d240.png"), "NG"),
        **dict.fromkeys(("cut.png", "odd.webp", "gone.png"), "ERROR"),
    }
    assert {row["sha256"] for row in rows} == {ask("show cap@1")["sha256"]}
    Path("empty").mkdir()
    assert "no images" in says(f"run --package {exported} empty", code=2)


@unix_only
def test_a_terminal_is_asked_for_the_reason(prepared):
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"typed at the prompt\n")
    command = [sys.executable, "-m", "inspkg", "threshold", "set", "cap", "reject=0.51"]
    subprocess.run(command, stdin=terminal, capture_output=True, check=True, timeout=120)
    assert ask("threshold history")[-1]["reason"] == "typed at the prompt"


@pytest.fixture
def seoul():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "KST-9")
        time.tzset()
        yield
    time.tzset()


@unix_only
@pytest.mark.parametrize(
    ("text", "end", "utc"),
    [
        ("2026-03-14", False, "2026-03-13T15:00:00"),
        ("2026-03-14", True, "2026-03-14T14:59:59.999999"),
        ("2026-03-14 03:00", True, "2026-03-13T18:00:59.999999"),
        ("2026-03-14 03:00:07 +01:00", True, "2026-03-14T02:00:07.999999"),
        ("2026-03-14T03:00:07.25Z", True, "2026-03-14T03:00:07.250000"),
    ],
)
def test_times_are_local_unless_they_say_otherwise(seoul, text, end, utc):
    assert parse_time(text, end=end).isoformat() == f"{utc}+00:00"


@unix_only
def test_times_are_shown_with_their_offset(prepared, seoul):
    assert " +09:00  cap" in says("threshold history")


def test_the_demo_tells_the_story_with_a_key_of_its_own(monkeypatch):
    monkeypatch.setenv("INSPKG_REGISTRY", "production")
    story = says("demo")
    assert all(act in story for act in ("NEW ESCAPE", "Rolled back", "--again", "audit passed"))
    assert not Path("../home").exists()
    assert not Path("production").exists()
    assert ask("status --registry inspkg-demo")[0]["version"] == 1
    assert "not empty" in says("demo inspkg-demo", code=2)


def test_on_windows_arguments_stay_as_typed_and_only_paths_are_expanded(
    updated, monkeypatch, capsys
):
    def on_windows(*words):
        monkeypatch.setattr(sys, "argv", ["inspkg", "--json", *words])
        main(standalone_mode=False)
        return json.loads(capsys.readouterr().out)

    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    reason = "~ 5 % of $HOME, $$ and *"
    on_windows("rollback", "--package", "cap@2", "--site", "*", "--reason", reason)
    assert ask("history")[-1]["reason"] == reason
    assert len(on_windows("run", "--station", "station", "images/g*.png")) == 3
    assert on_windows("receipts", "station/journal/*.json")[0]["new"] == 0
