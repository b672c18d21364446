"""Fills a real, small file system under a station. Run it in a mount namespace of its own."""

import shutil
import subprocess
from contextlib import suppress
from itertools import count
from pathlib import Path

from plant import SITE, active, ask, does, says

HERE = "--station station"
_junk = count()


def fill():
    """As a line program's images do, again after each command."""
    with suppress(OSError), Path(f"station/junk-{next(_junk)}").open("wb", buffering=0) as file:
        while file.write(bytes(4096)):
            pass
    assert shutil.disk_usage("station").free == 0


Path("station").rename("content")
Path("station").mkdir()
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", "station"], check=True)
shutil.copytree("content", "station", dirs_exist_ok=True)

fill()
does(f"apply cap@5 --site {SITE}", code=3)
does(f"apply cap@5 --site {SITE} --standby", code=3)
for line, runs in (
    (f"changeover lid {HERE}", {"lid": 1}),
    (f"changeover cap {HERE}", {"cap": 4}),
    (f"rollback {HERE}", {"cap": 3}),
    ("rollback --package cap@3", {"cap": 2}),
):
    fill()
    does(line)
    assert active() == runs, line

shutil.rmtree("station/reserve")  # as at a station that an older inspkg has filled
fill()
assert ask(f"station prune {HERE}")["pruned"] == ["cap@3", "cap@4"]
does(f"rollback {HERE}")
assert active() == {"cap": 1}

for path in Path("station").glob("junk-*"):
    path.unlink()
says(f"station check {HERE}")
assert len(list(Path("station/reserve").iterdir())) == 8
assert ask("audit")["passed"]
