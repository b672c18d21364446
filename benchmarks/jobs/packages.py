"""Measures large packages: what a new threshold adds and sends, and the time to verify one."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from agents import add_agent, agent, folder_of, serving
from inspkg import Workspace
from inspkg_packager.base import disk
from inspkg_packager.package.verification import seal, verify_file
from plant import SITE, active, does, prepare, release, save_heavy_model
from plants import Inputs, new_plant
from table import Row
from timing import command, in_turns, measure

MODEL_MEGABYTES = 500


def shared_model(_: Inputs) -> Iterator[Row]:
    with disk.scratch() as folder, new_plant(folder / "plant"):
        save_heavy_model(Path("model.onnx"), MODEL_MEGABYTES * 10**6)
        prepare()
        does("export cap")
        before = _stored_bytes()
        release(0.52, apply=False)
        added = _stored_bytes() - before
        with serving() as url:
            add_agent(url, SITE)
            for version in (1, 2):
                does(f"apply cap@{version} --site {SITE} --wait 0")
                printed = agent(url, SITE)
        assert active(folder_of(SITE)) == {"cap": 2}
    ranges = re.findall(r"from byte (\d+) to byte (\d+)", printed)
    sent = sum(int(stop) - int(start) for start, stop in ranges)
    assert sent
    for job, size in (("adds to the registry", added), ("sends to an agent", sent)):
        job = f"what a new threshold {job}"
        yield Row(job, size / 1e6, "its model", MODEL_MEGABYTES, "MB", at_most=0.01)


def verification(_: Inputs) -> Iterator[Row]:
    with new_plant():
        prepare()
        does("export cap")
        key = Workspace.open().key
        folder = Path("big")
        files = verify_file(Path("cap-1.inspkg"), lambda _: key.public, folder).files
        with (folder / "model/weights").open("wb") as weights:
            random = np.random.default_rng(0)
            weights.writelines(random.bytes(2**20) for _ in range(1024))
        (folder / "model.sig").unlink()
        del files["model.sig"]
        files["model/weights"] = disk.file_sha256(folder / "model/weights")
        seal(folder, files, key, Path("big.inspkg"))
        ours, openssl = in_turns(
            5,
            command("verify big.inspkg --key key.pem"),
            lambda: measure("openssl", "dgst", "-sha256", "big.inspkg"),
        )
    job = f"`verify` of 1 GiB, in {ours.megabytes:.0f} MB of memory"
    yield Row(job, ours.seconds, "`openssl dgst`", openssl.seconds, at_most=1.3)


def _stored_bytes() -> int:
    return sum(path.stat().st_size for path in Path(".inspkg").rglob("*") if path.is_file())
