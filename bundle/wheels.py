"""Installs inspkg and its libraries for Windows, each in a pinned version."""

import re
import shutil
import subprocess
import sys
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from bundle import interpreter
from bundle.licenses import Component

CHECKOUT = Path(__file__).parents[1]

_EXTRAS = "opcua"
_NOTICES = "apprise"  # the only part of the `server` extra that is not for the fleet server
_PINS = (CHECKOUT / "constraints.txt", Path(__file__).with_name("constraints.txt"))
_UNUSED = (
    "bin",  # launchers for Linux
    ".lock",
    "cv2/opencv_videoio_ffmpeg*.dll",
    "inspkg-*.dist-info/direct_url.json",  # a path on the PC that builds
    "numpy/**/tests",
    "onnx/backend/test",
    "onnxruntime/tools/ort_format_model",  # These two have very long paths.
    "onnxruntime/transformers/models",
)
_LICENSE_FILE = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_LICENSE_CLASSIFIER = "License :: OSI Approved :: "


def add_product(site_packages: Path, scratch: Path) -> list[Component]:
    """Install inspkg with all that it needs, and describe the libraries."""
    _uv("build", "--wheel", "--out-dir", scratch, CHECKOUT)
    (wheel,) = scratch.glob("inspkg-*.whl")
    install(site_packages, f"{wheel}[{_EXTRAS}]", _NOTICES)
    for pattern in _UNUSED:
        for path in list(site_packages.glob(pattern)):
            _delete(path)
    installed = distributions(path=[str(site_packages)])
    libraries = [_component(each, site_packages) for each in installed if each.name != "inspkg"]
    _check_pinned(libraries)
    return libraries


def install(site_packages: Path, *requirements: str | Path) -> None:
    """Install the Windows wheels of some requirements into a folder."""
    _uv(
        *("pip", "install", "--target", site_packages, "--python", sys.executable),
        *("--python-platform", "windows", "--python-version", interpreter.VERSION),
        *("--only-binary", ":all:", "--link-mode", "copy"),
        *(f"--constraints={path}" for path in _PINS),
        *requirements,
    )


def _uv(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()


def _component(library: Distribution, site_packages: Path) -> Component:
    files = [Path(file) for file in library.files or () if file.suffix != ".py"]
    texts = [file for file in files if _LICENSE_FILE.search(str(file))]
    return Component(
        name=canonicalize_name(library.name),
        version=library.version,
        license=_license_name(library),
        texts={_short_name(file): site_packages / file for file in texts},
    )


def _short_name(file: Path) -> Path:
    """Leave out the folders that every wheel has its licenses in, to keep the path short."""
    return Path(*(part for part in file.parts[1:] if part != "licenses"))


def _license_name(library: Distribution) -> str:
    """Return the license that a wheel declares, in the newest of the three ways that it uses."""
    metadata = library.metadata
    classified = [
        each.removeprefix(_LICENSE_CLASSIFIER)
        for each in metadata.get_all("Classifier", [])
        if each.startswith(_LICENSE_CLASSIFIER)
    ]
    names = metadata.get_all("License-Expression") or classified or metadata.get_all("License", [])
    return ", ".join(names)


def _check_pinned(libraries: list[Component]) -> None:
    lines = (line for path in _PINS for line in path.read_text(encoding="utf-8").splitlines())
    pins = (line for line in lines if not line.startswith("#"))
    pinned = {canonicalize_name(Requirement(pin).name) for pin in pins}
    if unpinned := [each for each in libraries if each.name not in pinned]:
        missing = "\n".join(sorted(f"{each.name}=={each.version}" for each in unpinned))
        sys.exit(f"Some libraries have no pinned version. Add them to {_PINS[1]}:\n{missing}")
