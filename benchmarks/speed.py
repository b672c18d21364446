"""Times inspkg beside what a user would otherwise script, and writes the table in docs/speed.md.

python benchmarks/speed.py DATA PEER_PYTHON YOLO_PYTHON [JOB]...

With names of jobs, it only prints their rows.
"""

import compileall
import sys
from pathlib import Path

import click

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

from jobs import exports, inspector, logs, overlap, packages, registry, switching
from plants import Inputs
from table import write_table

ROOT = Path(__file__).parents[1].absolute()
JOBS = {
    "exports": exports.first_exports,
    "many-images": exports.many_images,
    "changes": exports.threshold_changes,
    "inspector": inspector.beside_a_loop,
    "ultralytics": inspector.beside_ultralytics,
    "switching": switching.switches,
    "shared-model": packages.shared_model,
    "verify": packages.verification,
    "logs": logs.long_logs,
    "overlap": overlap.large_sets,
    "registry": registry.large_registries,
}
_EXISTING = click.Path(exists=True, path_type=Path)


@click.command()
@click.argument("data", type=_EXISTING)
@click.argument("peer", type=_EXISTING)
@click.argument("yolo", type=_EXISTING)
@click.argument("jobs", type=click.Choice(list(JOBS)), nargs=-1)
def main(data: Path, peer: Path, yolo: Path, jobs: tuple[str, ...]) -> None:
    for source in ("inspkg", "gates", "packager", "registry"):
        compileall.compile_dir(ROOT / source, quiet=1)
    inputs = Inputs(data=data.absolute(), peer=peer.absolute(), yolo=yolo.absolute())
    rows = []
    for job in jobs or JOBS:
        for row in JOBS[job](inputs):
            print(row, flush=True)
            rows.append(row)
    if not jobs:
        write_table(ROOT / "docs/speed.md", rows)


if __name__ == "__main__":
    main()
