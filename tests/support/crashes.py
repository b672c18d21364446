"""Kills a command, or fills the disk under it, and checks what is left. For Linux.

    python tests/support/crashes.py steps apply kill  at every write step of one command
    python tests/support/crashes.py random 1000       at random moments of all of them

Each try is a real process, forked from this one so that it pays for no imports.
"""

import gc
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from sqlalchemy import Engine, event

import inspkg as api
from inspkg.admin.audit import audit
from inspkg.fleet.sync import sync_station
from inspkg_packager.station.folder import Station
from plant import SITE, active, ask, does, inspkg, prepare, release, release_folder, second_product

COMMANDS = {
    "export": "export cap --reason crash",
    "apply": f"apply cap@3 --site {SITE} --reason crash",
    "standby": f"apply cap@3 --site {SITE} --standby --reason crash",
    "changeover": f"changeover lid --site {SITE} --reason crash",
    "rollback": f"rollback --site {SITE} --reason crash",
    "recovery": "status",
}
OLD = {"cap": 2}
NEW = {
    "apply": {"cap": 3},
    "changeover": {"lid": 1},
    "rollback": {"cap": 1},
    "recovery": {"cap": 1},
}
WRITES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir"}
UNHARMED = 77


def build(root, command):
    """The site runs cap@2, and cap@3 is exported. Keeps a copy to start each try from."""
    (root / "plant/work").mkdir(parents=True)
    os.chdir(root / "plant/work")
    os.environ["INSPKG_HOME"] = str(root / "plant/home")
    inspkg("init --name admin")
    prepare()
    does(f"site add {SITE} --dir station")
    for reject, apply in ((0.5, True), (0.52, True), (0.53, False)):
        release(reject, apply=apply)
    if command == "changeover":
        second_product("--standby")
    if command == "recovery":  # A rollback that died just after its journal record.
        pointer = Path("station/active.json").read_bytes()
        does("rollback --station station")
        Path("station/active.json").write_bytes(pointer)
    shutil.copytree(root / "plant", root / "start")
    gc.freeze()  # or each fork's first collection copies the whole heap


def reset(root):
    shutil.rmtree(root / "plant")
    shutil.copytree(root / "start", root / "plant")
    os.chdir(root / "plant/work")


def at_write_step(step, harm):
    """Arranges for `harm` just before the step-th write outside the temporary folder."""
    steps, fsync, scratch = count(1), os.fsync, tempfile.gettempdir()

    def tick(*_):
        if next(steps) == step:
            harm()

    def audited(name, details):
        writes = name in WRITES or (name == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
        # Removing a tree names its files relative to an open folder; those are the scratch's.
        writes = writes and not (name == "os.mkdir" and Path(details[0]).exists())
        if writes and not str(details[0]).startswith(scratch) and os.sep in str(details[0]):
            tick()

    def before_statement(_connection, _cursor, statement, *_):
        if statement.startswith("INSERT"):
            tick()
            event.listen(Engine, "commit", tick, once=True)

    def synced(descriptor):
        if not str(Path(f"/proc/self/fd/{descriptor}").readlink()).startswith(scratch):
            tick()
        fsync(descriptor)

    sys.addaudithook(audited)
    event.listen(Engine, "before_cursor_execute", before_statement)
    os.fsync = synced
    return lambda: next(steps) > step


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fill_the_disk():
    """From here on the kernel refuses every byte, from Python and from SQLite alike."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


def start(command, arrange=lambda: lambda: True):
    if child := os.fork():
        return child
    code = 99  # an exception that the command line did not turn into a message
    try:
        reached = arrange()
        code = inspkg(COMMANDS[command], code=None).exit_code
        code = code if reached() else UNHARMED
    finally:
        os._exit(code)


def finish(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def check(command, code):
    assert code in (0, 3, -signal.SIGKILL, UNHARMED), f"exit code {code}"
    acknowledged = code in (0, UNHARMED)
    new = NEW.get(command, OLD)
    # What a line program would find now, before any recovery.
    assert active() in ((new,) if acknowledged and command != "recovery" else (OLD, new))
    station = Station(Path("station"))
    seen = {str(r): r for record in station.journal.records for r in record.releases}
    ((name, version),) = active().items()
    assert station.release_folder(seen[f"{name}@{version}"]) == release_folder(name)
    station.verify(seen[f"{name}@{version}"])
    assert station.journal.damaged == []

    (row,) = ask("status")
    assert {row["inspection"]: row["version"]} == active()
    assert active() in ((new,) if acknowledged or command == "recovery" else (OLD, new))
    workspace = api.Workspace.open()
    assert audit(workspace, sync_station).problems == []
    if command == "export" and (acknowledged or Path("cap-4.inspkg").exists()):
        inspkg("verify cap-4.inspkg")
    if command == "standby":
        if not row["standby"]:
            assert not acknowledged
            inspkg(COMMANDS[command])
        does("changeover cap --station station")
        assert active() == {"cap": 3}
    elif command != "export" and active() == OLD and code < 0:  # Nothing blocks another try.
        inspkg(COMMANDS[command])
        assert active() == new


def every_step(root, command, harm):
    build(root, command)
    # `make endurance` tries every step of every command.
    usual = 1 if harm is die and command == "rollback" else 4
    stride = int(os.environ.get("INSPKG_TEST_STRIDE", usual))
    for step in count(1, stride):
        reset(root)
        code = finish(start(command, lambda step=step: at_write_step(step, harm)))
        print(f"step {step}: exit {code}", file=sys.stderr)
        check(command, code)
        if code == UNHARMED:
            return step - 1
    return None


def random_moments(root, kills):
    chance, landed = random.Random(0), {}
    for command in COMMANDS:
        build(root / command, command)
        began = time.perf_counter()
        finish(start(command))
        span, landed[command] = time.perf_counter() - began, 0
        while landed[command] < kills // len(COMMANDS):
            reset(root / command)
            child = start(command)
            time.sleep(chance.uniform(0, span))
            os.kill(child, signal.SIGKILL)
            code = finish(child)
            check(command, code)
            landed[command] += code == -signal.SIGKILL
    return landed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        tempfile.tempdir = str(Path(folder, "scratch"))
        Path(tempfile.tempdir).mkdir()
        if sys.argv[1] == "random":
            print("Kills survived:", random_moments(Path(folder), int(sys.argv[2])))
        else:
            print(
                every_step(
                    Path(folder), sys.argv[2], die if sys.argv[3] == "kill" else fill_the_disk
                )
            )
