"""The table of commands: help, completion, and what each command loads."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest

from inspkg.cli import main
from plant import SITE, active, ask, order_file, process, says, second_product

SQL = ("sqlalchemy", "sqlmodel", "sqlite3")
SERVER = ("inspkg.server", "fastapi", "uvicorn")
MODELS = ("numpy", "onnxruntime", "onnx", "PIL", "cv2")
COMMAND_FOLDERS = ("admin", "deploy", "fleet", "line", "measure", "monitor", "release", "story")


def leaves(group, path=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from leaves(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(leaves(main))


def without(modules, line, code=0):
    """Run a command in a process in which importing any of these modules fails."""
    done = process(*line.split(), before=f"import sys; sys.modules |= dict.fromkeys({modules})")
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done.stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_an_example_and_explains_its_options(command):
    text = says(f"{command} --help")
    assert f"Example:\n    inspkg {command}" in text
    assert "--json" in text
    options = [each for each in COMMANDS[command].load().params if isinstance(each, click.Option)]
    assert [option.name for option in options if not option.help] == []


def test_a_list_of_commands_loads_none_of_them():
    blocked = (*SQL, *MODELS, *(f"inspkg.cli.{folder}" for folder in COMMAND_FOLDERS))
    assert COMMANDS["rollback"].short_help in without(blocked, "--help")
    assert COMMANDS["station check"].short_help in without(blocked, "station --help")


def test_a_mistyped_command_gets_a_suggestion():
    assert "'rollback'" in says("rolback", code=2)


def test_an_operator_needs_no_sql_and_no_model_library(updated):
    second_product("--standby")
    invitation = ask("site add far --offline", why="no network")["invitation"]
    for line in (
        "status --station station",
        "rollback --station station --dry-run",
        "rollback --station station --reason escapes",
        "changeover lid --station station --reason order",
        "station prune --station station",
        "station upgrade --station station",
        "station receipts --station station",
        f"station enroll {invitation} --station far",
        "key show",
        "verify cap-1.inspkg --key key.pem",
    ):
        without((*SQL, *SERVER, *MODELS), line)
    assert active() == {"lid": 1}


def test_a_line_pc_runs_models_without_sql_onnx_or_the_server(offline):
    ask("export cap", why="next version")
    for line in (
        f"station install {order_file('cap@2')} --station station",
        "station check --station station",
        "run --station station images",
        "run --package cap-1.inspkg --key key.pem images",
        "agent --help",  # tests/line/test_agent.py runs the agent itself.
    ):
        without((*SQL, *SERVER, "onnx"), line)
    assert active() == {"cap": 2}


def test_the_registrys_records_need_no_model_library(updated):
    for line in (
        "status",
        "history",
        "threshold history",
        "people list",
        "site list",
        f"rollback --site {SITE} --reason escapes",
    ):
        without(MODELS, line)


def test_a_table_of_results_needs_no_sql(prepared):
    without((*SQL, "onnxruntime"), "evaluate --results golden.csv")


@pytest.mark.skipif(not shutil.which("bash") or os.name == "nt", reason="needs bash")
@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("roll", "rollback rollout"),
        ("station pr", "provider prune"),
        ("threshold set c", "cap"),
        ("apply cap@1 --ag", "--again"),
    ],
)
def test_bash_completes(prepared, typed, offered):
    script = f"""eval "$(_INSPKG_COMPLETE=bash_source inspkg)"
    COMP_WORDS=(inspkg {typed}); COMP_CWORD={len(typed.split())}
    _inspkg_completion inspkg; echo "${{COMPREPLY[*]}}" """
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.stdout.strip() == offered
