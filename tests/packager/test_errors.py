"""The packager's errors name no command, and the terminal adds the command as a hint."""

import pickle
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from inspkg.cli import hints
from inspkg_packager.base.references import Release
from inspkg_packager.protocol import errors as protocol
from inspkg_packager.recipe import errors as recipe
from inspkg_packager.signing import errors as signing
from inspkg_packager.station import errors as station
from plant import SITE, ask, does, failure, release_folder

CAP = Release(inspection="cap", version=2, sha256="a" * 64, seal="b" * 64, behavior="c" * 64)
ROLLED_BACK = station.RolledBackBefore(
    CAP, "line", rolled_back=CAP, who="Kim", time=datetime.now(UTC), reason="escapes"
)

HINTS = [
    (recipe.ThresholdInRecipe(Path("cap.toml"), "reject", ""), "inspkg threshold set NAME"),
    (recipe.NoRejectThreshold("cap"), "inspkg threshold set cap reject="),
    (signing.KeyNotEnrolled("a" * 64), "inspkg people add"),
    (signing.KeyEnded("Kim", "retired at entry 4"), "inspkg people replace"),
    (signing.NotApproved(CAP, "Kim"), "inspkg approve cap@2"),
    (protocol.BadDelivery(Path("x"), "It is empty."), "inspkg apply"),
    (protocol.UnencryptedServerAddress("http://192.0.2.1"), "--allow-http"),
    (protocol.ListeningWithoutTls("192.0.2.1"), "--cert and --cert-key"),
    (station.JournalLost(Path("x"), "it is empty"), "inspkg site reset SITE"),
    (station.JournalTooShort("line", 9, 4), "inspkg site reset line"),
    (station.StationKeyDamaged(Path("x"), "line"), "inspkg site reset line"),
    (station.ActiveFileNotWritten(Path("x/active.json"), "busy"), 'inspkg status --station "x"'),
    (station.NeedsUpgrade("line", "A changeover"), "inspkg station upgrade"),
    (station.NeedsUpgrade("line", "This rollback", CAP), "inspkg apply cap@2 --site line --again"),
    (ROLLED_BACK, "--again"),
    (station.OtherInspectionRuns("line", ["lid"]), "--replace"),
    (station.SameInspectionRuns("line", CAP, CAP), "leave out --add"),
    (station.RollbackNeedsName("line", ["cap", "lid"]), "inspkg rollback NAME"),
    (station.VersionInRollbackName("cap@1"), "--to VERSION"),
    (station.NothingToRollBackTo("line", CAP, "lid"), "inspkg changeover lid"),
    (station.TargetDamaged("A file is missing.", "go further back", CAP), "--to 2"),
    (station.InspectionNotInstalled("line", "lid", ["cap"]), "--standby"),
]
NAMES = [type(error).__name__ for error, _ in HINTS]


@pytest.mark.parametrize(("error", "command"), HINTS, ids=NAMES)
def test_only_the_terminal_names_the_command(error, command):
    assert not re.search(r"--\w|: inspkg |`inspkg ", str(error))
    assert command in hints.next_step(error)


@pytest.mark.parametrize("error", [error for error, _ in HINTS], ids=NAMES)
def test_an_error_can_be_sent_to_another_process(error):
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), copy.args, vars(copy)) == (type(error), error.args, vars(error))


def test_refusals_at_a_station_have_types(updated):
    assert failure("rollback --station station --to 7", why="x") == "CannotRollBackToVersion"
    assert failure("rollback lid --station station", why="x") == "InspectionNotRunning"
    (earlier,) = set(Path("station/releases").iterdir()) - {release_folder()}
    added = earlier / "added.txt"
    added.touch()
    assert failure("rollback --station station", why="x") == "TargetDamaged"
    added.unlink()
    does("rollback --station station")
    assert failure("rollback --station station", why="x") == "NothingToRollBackTo"
    refusal = ask(f"apply cap@2 --site {SITE}", why="x", code=1)
    assert refusal["type"] == "RolledBackBefore"
    assert "--again" in refusal["next_step"]
