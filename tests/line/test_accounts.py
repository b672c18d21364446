"""An agent and an operator have different accounts, and share the station through a group."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from plant import SITE, active, ask, edit, failure, order_file, prepare, release, says

AGENT = 61_001
OPERATOR = 61_002
GROUP = 61_000
HERE = "--station station"

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or os.geteuid() != 0, reason="only root can act as other accounts"
)


@contextmanager
def logged_in(account, umask):
    groups = os.getgroups()
    earlier_umask = os.umask(umask)
    os.setgroups([GROUP])
    os.setresgid(account, account, 0)
    os.setresuid(account, account, 0)
    try:
        yield
    finally:
        os.setresuid(0, 0, 0)
        os.setresgid(0, 0, 0)
        os.setgroups(groups)
        os.umask(earlier_umask)


@contextmanager
def with_mode(mode, *folders):
    for folder in folders:
        folder.chmod(mode)
    yield
    for folder in folders:
        folder.chmod(0o2775)


@pytest.fixture
def deliveries(exported, monkeypatch):
    """Deliveries of cap@1 to cap@4, lid@1 and cap@4 again, for a station with a group's folder."""
    # Other accounts cannot enter pytest's own folders.
    with TemporaryDirectory() as folder, monkeypatch.context() as patch:
        shutil.copytree(".", folder, dirs_exist_ok=True)
        Path(folder).chmod(0o777)
        patch.chdir(folder)
        for shared in ("station", "stick"):
            Path(shared).mkdir()
            os.chown(shared, AGENT, GROUP)
            Path(shared).chmod(0o2775)
        invitation = ask(f"site add {SITE} --offline -o stick/", why="no network")["invitation"]
        # They may not be able to read Python's folders either, so root loads each command.
        for command in ("station enroll", "station install", "station prune", "station check"):
            says(f"{command} --help")
        for command in ("rollback", "changeover"):
            says(f"{command} --help")
        with logged_in(AGENT, umask=0o022):  # The first start is by hand, not as a service.
            receipts = ask(f"station enroll {invitation} {HERE}")["receipts"]
        says("receipts", receipts)
        for reject in (0.51, 0.52, 0.53):
            release(reject, apply=False)
        prepare("lid")
        says("export lid", why="for a test")
        files = [order_file(f"cap@{version}") for version in range(1, 5)]
        yield [*files, order_file("lid@1", "--standby"), order_file("cap@4")]


def test_each_account_can_finish_what_the_other_has_begun(deliveries, monkeypatch):
    monkeypatch.setattr("inspkg_packager.base.disk._RETRY_PAUSES", ())
    *earlier, again = deliveries
    with logged_in(AGENT, umask=0o002):
        for file in earlier:
            says(f"station install {file} {HERE}")
    releases = Path("station/releases")
    folders = sorted(releases.iterdir())
    journal = sorted(Path("station/journal").iterdir())

    with with_mode(0o2755, *releases.glob("*/model")), logged_in(OPERATOR, umask=0o077):
        assert failure(f"station prune {HERE} --keep 1", code=3) == "PruningNotPermitted"
    # With the sticky bit, the folders look writable, but only their owner can delete them.
    with with_mode(0o3775, releases), logged_in(OPERATOR, umask=0o077):
        assert failure(f"station prune {HERE} --keep 1", code=3) == "PruningNotPermitted"
    assert sorted(releases.iterdir()) == folders
    assert sorted(Path("station/journal").iterdir()) == journal

    with logged_in(OPERATOR, umask=0o077):
        assert ask(f"station prune {HERE} --keep 1")["pruned"] == ["cap@1", "cap@2"]
    assert len(list(releases.iterdir())) == 3

    for path in releases.glob("*/thresholds.json"):
        if "0.53" in path.read_text():
            edit(path, "0.53", "0.95")
    with logged_in(OPERATOR, umask=0o077):
        says(f"station install {again} {HERE}")
        says(f"changeover lid {HERE}", why="next product")
        says(f"changeover cap {HERE}", why="next product")
        says(f"rollback {HERE}", why="too many rejects")
    assert active() == {"cap": 3}

    with logged_in(AGENT, umask=0o002):
        assert ask(f"station prune {HERE} --keep 1")["pruned"] == ["cap@4"]
        assert ask(f"station check {HERE}")["passed"]
    assert len(list(releases.iterdir())) == 2
    assert Path("station/keys/station.pem").stat().st_mode & 0o777 == 0o640
