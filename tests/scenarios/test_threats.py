"""One row for each thing that must be refused or detected. Orders go straight to the station."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from inspkg import Refused, Workspace
from inspkg.workspace.home import Home
from inspkg.workspace.packages import open_package
from inspkg_gates.engine.self_test import self_test
from inspkg_packager.protocol.carried import Delivery
from inspkg_packager.protocol.orders import Witness
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.signing.updates import Approval, Enroll, Person, Update
from inspkg_packager.station import folder
from inspkg_packager.station.install import install
from inspkg_registry.ledger.entries import Ordered
from plant import (
    SITE,
    active,
    ask,
    delete,
    does,
    edit_entry,
    enroll,
    inspkg,
    overwrite_stored,
    release,
    says,
    sql,
)

pytestmark = pytest.mark.backends()


def my_key():
    return Home.find().key()


def order(**changes):
    """A sound order for cap@3, but for the changes."""
    workspace = Workspace.open()
    last = workspace.ledger.latest(Ordered).event.order
    package, newest = open_package(workspace, "cap@3"), workspace.roster.newest
    return replace(
        last, **{"counter": 3, "heard": 3, "release": package.release, "updates": newest, **changes}
    )


def deliver(order, key=None, file="cap-3.inspkg", updates=()):
    """Returns the station's refusal."""
    before, delivery = active(), Delivery(SITE, tuple(updates), Signed.by(key or my_key(), order))
    with pytest.raises(Refused) as refusal:
        install(Path("station"), delivery, Path(file), self_test)
    assert active() == before
    return str(refusal.value)


def replayed():
    signed = Signed.by(my_key(), sound := order())
    install(Path("station"), Delivery(SITE, (), signed), Path("cap-3.inspkg"), self_test)
    assert active() == {"cap": 3}
    return deliver(sound)


def made_before_a_rollback():
    early = order(again=True)
    does("rollback --station station")
    return deliver(early)


def retired():
    key = Home(enroll("leaver")).key()
    does("people retire leaver")
    return deliver(order(), key)


def enrolling_an_admin(signer):
    key, sound = PrivateKey.generate(), order()
    change = Enroll(Person("intruder", "admin", key.public.pem), None)
    update = Update(sound.registry, sound.updates, 99, change, "x")
    return deliver(sound, key, updates=[Signed.by(signer or key, update)])


def with_a_revocation_held_back():
    Path("station").rename("unplugged")
    does("revoke cap@3")
    Path("unplugged").rename("station")
    return deliver(order())


def approved_by(key, name, of="cap@3"):
    does("policy --approval on")
    sound, approved = order(), open_package(Workspace.open(), of).release
    approval = Approval(sound.registry, approved, 99, name, sound.time, "fine")
    return deliver(replace(sound, approval=key and Signed.by(key, approval)))


def recovery_key():
    return PrivateKey.read(next(Path("../home").glob("recovery-*.pem")))


def tampered(script):
    """Returns what the audit finds, once export has refused too."""
    sql(script)
    does("export cap", code=1)
    return says("audit", code=1)


def changed_stored_package():
    overwrite_stored(order().release.sha256, Path("cap-3.inspkg").read_bytes() + b"x")
    does(f"apply cap@3 --site {SITE}", code=1)
    return says("audit", code=1)


def clock_of_1970():
    """The one row that must work: it installs and rolls back, and the clock is pointed out."""

    class DeadBattery(datetime):
        @classmethod
        def now(cls, _):
            return datetime(1970, 1, 2, tzinfo=UTC)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder, "datetime", DeadBattery)
        does(f"apply cap@3 --site {SITE}")
        assert active() == {"cap": 3}
        does("rollback --station station")
    assert active() == {"cap": 2}
    assert ask("status --at 1999-01-01") == []
    return inspkg("history").output


LAST_THRESHOLD = "(SELECT max(number) FROM entry_index WHERE kind = 'threshold-set')"
SWAP = "UPDATE entry SET number = -number WHERE number IN (2, 3);"
THREATS = {
    "replayed order": (replayed, "already had this order"),
    "order from before a rollback": (made_before_a_rollback, "rolled back after this order"),
    "order for another site": (lambda: deliver(order(site="elsewhere")), "another station"),
    "order from another registry": (lambda: deliver(order(registry="0" * 64)), "or registry"),
    "another document as an order": (
        lambda: deliver(Witness("0" * 64, "0" * 64, "x")),
        "not valid",
    ),
    "swapped package": (lambda: deliver(order(), file="cap-1.inspkg"), "not the package"),
    "revocation held back": (with_a_revocation_held_back, "without the updates"),
    "revoked package": (lambda: does("revoke cap@3") and deliver(order()), "is revoked"),
    "unenrolled key": (lambda: deliver(order(), PrivateKey.generate()), "not enrolled"),
    "self-enrolled key": (lambda: enrolling_an_admin(None), "not enrolled"),
    "retired key": (retired, "is retired"),
    "wrong role: enrolling": (
        lambda: enrolling_an_admin(Home(enroll("e")).key()),
        "takes an admin",
    ),
    "wrong role: ordering": (lambda: deliver(order(), recovery_key()), "takes an operator"),
    "no approval": (lambda: approved_by(None, ""), "no valid approval"),
    "self-approval": (lambda: approved_by(my_key(), "admin"), "someone else must approve"),
    "self-approval under another name": (lambda: approved_by(my_key(), "qa"), "not admin's"),
    "approval by the recovery key": (
        lambda: approved_by(recovery_key(), "recovery key"),
        "takes an engineer",
    ),
    "approval of another package": (
        lambda: approved_by(Home(enroll("qa")).key(), "qa", "cap@1"),
        "for cap@3",
    ),
    "edited entry": (
        lambda: tampered(edit_entry(3, b"0.5", b"0.9")),
        "does not match its hash",
    ),
    "unsigned entry": (
        lambda: tampered(f"UPDATE entry SET signature = '' WHERE number = {LAST_THRESHOLD}"),
        "not valid",
    ),
    "deleted entry": (lambda: tampered(delete("number = 3")), "missing, from 3 on"),
    "deleted first entry": (lambda: tampered(delete("number = 1")), "does not found"),
    "reordered entries": (
        lambda: tampered(f"{SWAP} UPDATE entry SET number = 5 + number WHERE number < 0"),
        "written as entry",
    ),
    "cut-off entries": (lambda: tampered(delete("number > 8")), "no longer holds it"),
    "edited index": (
        lambda: tampered(
            f"UPDATE entry_index SET inspection = 'x' WHERE number = {LAST_THRESHOLD}"
        ),
        "index is wrong",
    ),
    "changed stored file": (changed_stored_package, "the package cap@3 is missing or was changed"),
    "station clock at 1970": (clock_of_1970, "clock said 1970"),
}


@pytest.mark.parametrize(("attempt", "message"), THREATS.values(), ids=THREATS)
def test_it_is_refused_or_detected(updated, attempt, message):
    release(0.53, apply=False)
    assert message in attempt()
