"""A later version that adds optional keys, simulated by editing a copy of the source."""

import os
import shutil
from pathlib import Path

import inspkg_packager
from plant import SITE, active, ask, edit, process


def test_new_optional_keys_change_no_identity_and_stop_no_older_reader(updated):
    later = Path(shutil.copytree(Path(inspkg_packager.__file__).parent, "later/inspkg_packager"))
    for file, last_line in (
        ("recipe/inputs.py", '    color: Literal["rgb", "bgr", "gray"]\n'),
        ("protocol/records.py", "# all that runs from here on\n"),
    ):
        edit(later / file, last_line, f"{last_line}    novelty: float | None = None\n")
    paths = os.pathsep.join([str(later.parent.absolute()), os.environ.get("PYTHONPATH", "")])
    is_later = "from inspkg_packager.recipe.inputs import ImageSpec; ImageSpec('rgb', novelty=1)"
    for line in ("rollback --station station", "export cap", f"apply cap@3 --site {SITE} --again"):
        words = [*line.split(), "--reason", "later"]
        done = process(*words, before=is_later, env=os.environ | {"PYTHONPATH": paths})
        assert done.returncode == 0, done.stderr
    assert active() == {"cap": 3}
    assert ask("run --station station images/d240.png")[0]["decision"] == "NG"
    assert ask("audit")["passed"]
