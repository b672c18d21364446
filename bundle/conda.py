"""Gets packages from conda-forge, with micromamba."""

import json
import subprocess
from pathlib import Path

from bundle.licenses import Component


def create(prefix: Path, *arguments: str | Path) -> None:
    """Create an environment. The arguments name its packages, and may add options."""
    command = ["micromamba", "create", "--quiet", "--yes", "--always-copy", "--prefix", str(prefix)]
    channel = ["--override-channels", "--channel", "conda-forge"]
    subprocess.run([*command, *channel, *arguments], check=True)


def create_for_windows(prefix: Path, *arguments: str | Path) -> None:
    """Create an environment with the Windows builds of exactly the named packages."""
    create(prefix, "--platform", "win-64", "--no-deps", "--no-pyc", *arguments)


def components(prefix: Path) -> list[Component]:
    """Describe each package of an environment. Its licenses are only in micromamba's cache."""
    found = []
    for path in prefix.glob("conda-meta/*.json"):
        record = json.loads(path.read_bytes())
        folder = Path(record["extracted_package_dir"], "info", "licenses")
        files = [file for file in folder.rglob("*") if file.is_file()]
        component = Component(
            name=record["name"],
            version=record["version"],
            license=record["license"],
            texts={file.relative_to(folder): file for file in files},
        )
        found.append(component)
    return found
