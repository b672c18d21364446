"""Builds the bundle: python -m bundle FILE.zip."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from bundle import interpreter, licenses, wheels

_HERE = Path(__file__).parent
_TOP_FOLDER = "inspkg"  # It has no version, so that shortcuts still work after an update.


def build(archive: Path, scratch: Path) -> None:
    """Put Python, inspkg, the launchers and the licenses into one ZIP."""
    top = scratch / _TOP_FOLDER
    python = top / "python"
    site_packages = python / interpreter.SITE_PACKAGES
    components = interpreter.lay_out(python, scratch)
    components += wheels.add_product(site_packages, scratch)
    licenses.write(top / "licenses", components)
    _add_launchers(top, site_packages)
    interpreter.compile_modules(python, scratch)
    packed = shutil.make_archive(str(top), "zip", root_dir=scratch, base_dir=_TOP_FOLDER)
    archive.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(packed, archive)


def _add_launchers(top: Path, site_packages: Path) -> None:
    bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(_HERE / "launchers", site_packages / "inspkg_launchers", ignore=bytecode)
    for file in (_HERE / "files").iterdir():
        # cmd.exe can misread a script whose lines end as they do on Linux.
        (top / file.name).write_text(file.read_text("ascii"), "ascii", newline="\r\n")


if __name__ == "__main__":
    with TemporaryDirectory(prefix="inspkg-bundle-") as folder:
        build(Path(sys.argv[1]), Path(folder))
