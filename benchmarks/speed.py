"""Times inspkg beside what a user would otherwise script. docs/speed.md has the results.

python benchmarks/speed.py CASES PEER_PYTHON [JOB]...
"""

import compileall
import csv
import os
import shutil
import sys
import time
import tomllib
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from statistics import median

import click
import numpy as np

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

import by_hand
import large_registry
from inspkg import Inspector, Workspace
from inspkg_packager.base import disk
from inspkg_packager.package.verification import seal, verify_file
from inspkg_packager.signing.keys import PrivateKey
from plant import REJECT, SITE, does, inspkg, prepare, release, start_case
from timing import INSPKG, Run, measure

ROOT = Path(__file__).parents[1]
TILES = "tile-anomaly"


class Bench:
    def __init__(self, cases: Path, peer: Path) -> None:
        self.cases, self.peer = cases, (peer, ROOT / "benchmarks/by_hand.py")

    def exports(self) -> None:
        for name in REJECT:
            with self._case(name) as (case, golden):
                theirs = (*self.peer, "export", name, case / "golden.csv", str(REJECT[name]))
                sides = {"inspkg": _first_export(name), "peer": lambda c=theirs: measure(*c)}
                if name == TILES:
                    sides["floor"] = self._floor(case, golden, len(golden))
                _compare(f"first export, {name}", sides, 3)

    def many_images(self) -> None:
        """Each is a golden image with bytes of its own after its end, so that none is reused."""
        with self._case(TILES) as (case, golden):
            with Path("many.csv").open("w", newline="") as file:
                table = csv.DictWriter(
                    file, ["image", "label", "decision", "score"], extrasaction="ignore"
                )
                table.writeheader()
                for number in range(2000):
                    row = golden[number % len(golden)]
                    Path(f"{number}.jpg").write_bytes(
                        (case / row["image"]).read_bytes() + b"%d" % number
                    )
                    table.writerow(row | {"image": f"{number}.jpg"})
            caught = sum(row["label"] == "defective" and row["decision"] == "NG" for row in golden)
            passed = sum(row["label"] == "good" and row["decision"] == "OK" for row in golden)
            does(f"golden set {TILES} many.csv --escapes {caught} --drop {passed}")
            sides = {"inspkg": _first_export(TILES), "floor": self._floor(case, golden, 2000)}
            _compare("first export, 2,000 images", sides, 1)

    def changes(self) -> None:
        with self._case(TILES) as (case, _):
            steps, settings = iter(range(1, 100)), list[float]()

            def export() -> Run:
                line = f"threshold set {TILES} reject={0.5 + next(steps) / 1e6} --reason benchmark"
                settings.append(_command(line)().seconds)
                return measure(*INSPKG, "export", TILES, "--reason", "benchmark")

            def rollback() -> Run:
                does(f"apply {TILES}@2 --site {SITE} --again")
                return measure(*INSPKG, "rollback", "--station", "station", "--reason", "benchmark")

            def peer(*words: str | Path) -> Callable[[], Run]:
                return lambda: measure(*self.peer, *words)

            export()
            theirs = peer("export", TILES, case / "golden.csv", "0.5")
            _compare("export after a threshold change", {"inspkg": export, "peer": theirs}, 5)
            print(f"threshold set, before that export: {median(settings):.2f} s")
            does(f"site add {SITE} --dir station")
            does(f"apply {TILES}@1 --site {SITE}")
            _compare("rollback", {"inspkg": rollback, "peer": peer("rollback", TILES)}, 5)
            sides = {"inspkg": _command("threshold history"), "peer": peer("history", TILES)}
            _compare("threshold history", sides, 5)

    def inspector(self) -> None:
        """In one process, since it is a call. The two take turns, a pass over the images each."""
        for name in REJECT:
            with self._case(name) as (case, golden):
                does(f"export {name}")
                images = [case / row["image"] for row in golden[:80:4]]
                theirs = by_hand.scorer(
                    tomllib.loads(Path(f"{name}.toml").read_text()), with_boxes=True
                )
                with Inspector.from_package(f"{name}-1.inspkg", "key.pem") as ours:
                    passes = [
                        [_each(side, images) for side in (ours.inspect, theirs)] for _ in range(9)
                    ]
                mine, loop = (1000 * median(side) for side in zip(*passes, strict=True))
                print(
                    f"Inspector, {name}: {mine:.2f} ms; loop {loop:.2f} ms; {mine / loop:.2f} times"
                )

    def verify(self) -> None:
        with new_plant():
            prepare()
            does("export cap")
            key, chance = Workspace.open().key, np.random.default_rng(0)
            files = verify_file(
                Path("cap-1.inspkg"), lambda _: key.public, folder := Path("big")
            ).files
            with (folder / "model/weights").open("wb") as weights:
                weights.writelines(chance.bytes(2**20) for _ in range(1024))
            (folder / "model.sig").unlink()
            del files["model.sig"]
            files["model/weights"] = disk.file_sha256(folder / "model/weights")
            seal(folder, files, key, Path("big.inspkg"))
            sides = {
                "inspkg": _command("verify big.inspkg --key key.pem"),
                "openssl": lambda: measure("openssl", "dgst", "-sha256", "big.inspkg"),
            }
            _compare("verify 1 GiB", sides, 5)

    def registry(self) -> None:
        with disk.scratch() as root:
            sizes = {"1,000,000": (1000, 10**6), "100,000": (1000, 10**5), "small": (20, 200)}
            places, middle = {name: root / str(entries) for name, (_, entries) in sizes.items()}, {}
            for name, size in sizes.items():
                with new_plant(places[name]):
                    prepare()
                    release(0.5, apply=False)
                    middle[name] = large_registry.fill(Workspace.open(), *size).isoformat()
                    print(f"first look, {name} entries: {_command('status')()}")
                    print(f"audit, {name} entries: {_command('audit')()}")
            for line in (
                "status",
                "status --at {}",
                "threshold history",
                "threshold history check-7",
            ):
                sides = {
                    name: _command(line.format(middle[name]), places[name])
                    for name in ("1,000,000", "small")
                }
                _compare(line.format("TIME"), sides, 5)

    @contextmanager
    def _case(self, name: str) -> Iterator[tuple[Path, list[dict[str, str]]]]:
        with new_plant():
            PrivateKey.generate().write(Path("peer.pem"))
            measure(*self.peer, "setup", name)
            yield start_case(self.cases.parent, name)

    def _floor(self, case: Path, golden: list[dict[str, str]], count: int) -> Callable[[], Run]:
        recipe = tomllib.loads(Path(f"{TILES}.toml").read_text())
        np.save("tensors.npy", [by_hand.prepared(case / row["image"], recipe) for row in golden])
        return lambda: measure(*self.peer, "floor", TILES, str(count))


@contextmanager
def new_plant(folder: Path | None = None) -> Iterator[None]:
    with disk.scratch() as scratch:
        (folder := folder or scratch).mkdir(exist_ok=True)
        with chdir(folder):
            os.environ.update(INSPKG_HOME="home", INSPKG_REGISTRY=".inspkg")
            inspkg("init --name benchmark")
            inspkg("key show -o key.pem")
            yield


def _command(line: str, folder: Path = Path()) -> Callable[[], Run]:
    def run() -> Run:
        with chdir(folder):
            return measure(*INSPKG, *line.split())

    return run


def _first_export(name: str) -> Callable[[], Run]:
    def run() -> Run:
        with disk.scratch() as fresh:
            for folder in (".inspkg", "home"):
                shutil.copytree(folder, fresh / folder)
            return _command(f"export {Path(name).absolute()}.toml --reason benchmark", fresh)()

    return run


def _each(work: Callable[[Path], object], images: list[Path]) -> float:
    time.sleep(0.3)  # The other side's threads may still be spinning.
    began = time.perf_counter()
    for image in images:
        work(image)
    return (time.perf_counter() - began) / len(images)


def _compare(title: str, sides: dict[str, Callable[[], Run]], times: int) -> None:
    rounds = [[run() for run in sides.values()] for _ in range(times)]
    medians = [Run(*map(median, zip(*side, strict=True))) for side in zip(*rounds, strict=True)]
    (ours, mine), *others = zip(sides, medians, strict=True)
    ratios = (f"{name} {run} (ratio {mine.seconds / run.seconds:.3f})" for name, run in others)
    print(f"{title}: {ours} {mine}; {'; '.join(ratios)}", flush=True)


JOBS = ("exports", "many_images", "changes", "inspector", "verify", "registry")


@click.command()
@click.argument("cases", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("peer", type=click.Path(exists=True, path_type=Path))
@click.argument("jobs", type=click.Choice(JOBS), nargs=-1)
def main(cases: Path, peer: Path, jobs: tuple[str, ...]) -> None:
    for source in ("inspkg", "gates", "packager", "registry"):
        compileall.compile_dir(ROOT / source, quiet=1)
    for job in jobs or JOBS:
        getattr(Bench(cases, peer.absolute()), job)()


if __name__ == "__main__":
    main()
