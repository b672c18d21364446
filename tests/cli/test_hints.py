"""Only the command line names flags and commands. Lower layers give a typed error instead."""

import ast
import re
import shutil
from pathlib import Path

import inspkg
import inspkg_gates
import inspkg_packager
import inspkg_registry
from inspkg.cli.commands import SECTIONS
from inspkg_packager.base.disk import remove_folder
from plant import SITE, ask, does, process, release

COMMANDS = "|".join(str(command.name) for section in SECTIONS.values() for command in section)
FLAG_OR_COMMAND = re.compile(rf"(?<!\w)--[a-z]|inspkg ({COMMANDS})\b(?! \d)")
LOWER_LAYERS = [
    *(
        path
        for package in (inspkg_packager, inspkg_gates, inspkg_registry)
        for path in Path(package.__file__).parent.rglob("*.py")
    ),
    *Path(inspkg.__file__).parent.glob("*/errors.py"),
]


def texts_in(path):
    """Every string of a module, except its docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
    docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
    strings = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
    return [node.value for node in strings if isinstance(node.value, str)]


def test_no_lower_layer_names_a_flag_or_a_command():
    assert len(LOWER_LAYERS) > 100
    found = {
        f"{path.name}: {text}"
        for path in LOWER_LAYERS
        for text in texts_in(path)
        if FLAG_OR_COMMAND.search(text)
    }
    assert found == set()


def test_a_warning_gets_the_hint_of_its_error(updated):
    shutil.copytree("station", "clone")
    for folder in ("station", "clone"):
        does(f"rollback --station {folder}", why=f"In {folder}")
        ask("status")
    remove_folder(Path("station"))
    Path("clone").rename("station")
    done = process("changeover", "cap", "--site", SITE, "--reason", "for a test")
    assert re.search(f"Warning: .* inspkg site reset {SITE}", done.stderr)


def test_a_rollout_note_gets_the_hint_of_its_error(running):
    release(0.52, apply=False)
    Path("station").rename("moved")
    (site,) = ask(f"rollout cap@2 --site {SITE}", why="for a test", code=1)["sites"]
    assert "inspkg rollback --station DIR" in site["note"]
