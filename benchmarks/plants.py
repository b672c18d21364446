"""Sets up a registry in a new folder, for one benchmark."""

import os
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from inspkg_packager.base import disk
from plant import inspkg

PEERS = Path(__file__).parent.absolute() / "peers"


@dataclass(frozen=True)
class Inputs:
    data: Path  # has the real cases
    peer: Path  # a Python with MLflow, model-signing and pandas
    yolo: Path  # a Python with ultralytics


@contextmanager
def new_plant(folder: Path | None = None) -> Iterator[None]:
    with disk.scratch() as scratch:
        folder = folder or scratch
        folder.mkdir(exist_ok=True)
        with chdir(folder):
            os.environ.update(INSPKG_HOME="home", INSPKG_REGISTRY=".inspkg")
            inspkg("init --name benchmark")
            inspkg("key show -o key.pem")
            yield
