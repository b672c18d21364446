"""Lays out a Python for Windows that needs no installation, and ignores the PC's settings."""

import shutil
import subprocess
from pathlib import Path

from bundle import conda
from bundle.licenses import Component

VERSION = "3.11"
SITE_PACKAGES = Path("Lib", "site-packages")

_PINS = Path(__file__).with_name("conda-packages.txt")
_BESIDE_THE_PROGRAM = ("python.exe", "*.dll", "Library/bin/*.dll")
_UNUSED = shutil.ignore_patterns(
    *("__pycache__", "*.pdb", "site-packages", "ensurepip", "venv", "lib2to3"),
    *("test", "_test*", "_ctypes_test.pyd", "xxlimited*"),
    *("tkinter", "_tkinter.pyd", "idlelib", "turtle*"),
)
# With this file, Python ignores PYTHONPATH, PYTHONHOME and the registry. Other programs on a line
# PC often set them. It also holds for the processes that the agent starts.
PATH_FILE = f"python{VERSION.replace('.', '')}._pth"
_SEARCH_PATH = "Lib\nDLLs\nLib\\site-packages\n"


def lay_out(python: Path, scratch: Path) -> list[Component]:
    """Fill the folder `python` with the interpreter and its standard library."""
    prefix = scratch / "windows"
    conda.create_for_windows(prefix, "--file", _PINS)
    for folder in ("Lib", "DLLs"):
        shutil.copytree(prefix / folder, python / folder, ignore=_UNUSED)
    for pattern in _BESIDE_THE_PROGRAM:
        for file in prefix.glob(pattern):
            shutil.copy(file, python)
    (python / PATH_FILE).write_text(_SEARCH_PATH, encoding="ascii")
    # micromamba always adds pip, but its folder is not copied.
    return [each for each in conda.components(prefix) if each.name != "pip"]


def compile_modules(python: Path, scratch: Path) -> None:
    """Compile every module, since a command cannot save bytecode on a read-only stick.

    Bytecode is checked by a hash of its source, because a ZIP does not keep exact file times.
    """
    prefix = scratch / "compiler"
    conda.create(prefix, f"python={VERSION}")
    options = ["-q", "-j", "0", "--invalidation-mode", "checked-hash", "-s", str(python)]
    subprocess.run([prefix / "bin/python", "-m", "compileall", *options, python], check=True)
