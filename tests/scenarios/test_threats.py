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
from inspkg_packager.signing.errors import (
    ApprovalMismatch,
    KeyEnded,
    KeyNotEnrolled,
    MissingRole,
    NotApproved,
    PackageRevoked,
    SelfApproval,
)
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import BadSignature, Signed
from inspkg_packager.signing.updates import Approval, Enroll, Person, Update
from inspkg_packager.station import folder
from inspkg_packager.station.errors import (
    OrderAlreadyUsed,
    OrderOutdated,
    UpdatesMissing,
    WrongPackage,
    WrongStation,
)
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
    """A valid order for cap@3, but for the changes."""
    workspace = Workspace.open()
    last = workspace.ledger.latest(Ordered).event.order
    package, newest = open_package(workspace, "cap@3"), workspace.roster.newest
    return replace(
        last, **{"counter": 3, "heard": 3, "release": package.release, "updates": newest, **changes}
    )


def deliver(order, key=None, file="cap-3.inspkg", updates=()):
    """Return the error of the check that refused the order."""
    before, delivery = active(), Delivery(SITE, tuple(updates), Signed.by(key or my_key(), order))
    with pytest.raises(Refused) as refusal:
        install(Path("station"), delivery, Path(file), self_test)
    assert active() == before
    declined = type(refusal.value) is Refused  # A recorded refusal wraps the check's own error.
    return refusal.value.__cause__ if declined else refusal.value


def replayed():
    signed = Signed.by(my_key(), valid := order())
    install(Path("station"), Delivery(SITE, (), signed), Path("cap-3.inspkg"), self_test)
    assert active() == {"cap": 3}
    return deliver(valid)


def made_before_a_rollback():
    early = order(again=True)
    does("rollback --station station")
    return deliver(early)


def retired():
    key = Home(enroll("leaver")).key()
    does("people retire leaver")
    return deliver(order(), key)


def enrolling_an_admin(signer):
    key, valid = PrivateKey.generate(), order()
    change = Enroll(Person("intruder", "admin", key.public.pem), None)
    update = Update(valid.registry, valid.updates, 99, change, "x")
    return deliver(valid, key, updates=[Signed.by(signer or key, update)])


def without_the_revocation():
    Path("station").rename("unplugged")
    does("revoke cap@3")
    Path("unplugged").rename("station")
    return deliver(order())


def approved_by(key, name, of="cap@3"):
    does("policy --approval on")
    valid, approved = order(), open_package(Workspace.open(), of).release
    approval = Approval(valid.registry, approved, 99, name, valid.time, "fine")
    return deliver(replace(valid, approval=key and Signed.by(key, approval)))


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
# Each attempt has its error's type, and the text that tells it from others of that type.
REFUSED = {
    "replayed order": (replayed, OrderAlreadyUsed, SITE),
    "order from before a rollback": (made_before_a_rollback, OrderOutdated, "rolled back"),
    "order for another site": (lambda: deliver(order(site="elsewhere")), WrongStation, SITE),
    "order from another registry": (
        lambda: deliver(order(registry="0" * 64)),
        WrongStation,
        "registry",
    ),
    "another document as an order": (
        lambda: deliver(Witness("0" * 64, "0" * 64, "x")),
        BadSignature,
        "order",
    ),
    "swapped package": (lambda: deliver(order(), file="cap-1.inspkg"), WrongPackage, "cap@1"),
    "revocation left out": (without_the_revocation, UpdatesMissing, ""),
    "revoked package": (lambda: does("revoke cap@3") and deliver(order()), PackageRevoked, "cap@3"),
    "unenrolled key": (lambda: deliver(order(), PrivateKey.generate()), KeyNotEnrolled, ""),
    "self-enrolled key": (lambda: enrolling_an_admin(None), KeyNotEnrolled, ""),
    "retired key": (retired, KeyEnded, "retired"),
    "wrong role: enrolling": (
        lambda: enrolling_an_admin(Home(enroll("e")).key()),
        MissingRole,
        "needs the admin",
    ),
    "wrong role: ordering": (
        lambda: deliver(order(), recovery_key()),
        MissingRole,
        "needs the operator",
    ),
    "no approval": (lambda: approved_by(None, ""), NotApproved, "cap@3"),
    "self-approval": (lambda: approved_by(my_key(), "admin"), SelfApproval, "admin"),
    "self-approval under another name": (
        lambda: approved_by(my_key(), "qa"),
        ApprovalMismatch,
        "admin",
    ),
    "approval by the recovery key": (
        lambda: approved_by(recovery_key(), "recovery key"),
        MissingRole,
        "needs the approver",
    ),
    "approval of another package": (
        lambda: approved_by(Home(enroll("qa")).key(), "qa", "cap@1"),
        ApprovalMismatch,
        "for cap@3",
    ),
}
# The findings of the audit and the history are text, and have no types.
DETECTED = {
    "edited entry": (
        lambda: tampered(edit_entry(3, b"0.5", b"0.9")),
        "does not match its hash",
    ),
    "unsigned entry": (
        lambda: tampered(f"UPDATE entry SET signature = '' WHERE number = {LAST_THRESHOLD}"),
        "not valid",
    ),
    "deleted entry": (lambda: tampered(delete("number = 3")), "missing, from 3 on"),
    "deleted first entry": (lambda: tampered(delete("number = 1")), "does not create a registry"),
    "reordered entries": (
        lambda: tampered(f"{SWAP} UPDATE entry SET number = 5 + number WHERE number < 0"),
        "written as entry",
    ),
    "cut-off entries": (lambda: tampered(delete("number > 8")), "no longer contains that entry"),
    "edited index": (
        lambda: tampered(
            f"UPDATE entry_index SET inspection = 'x' WHERE number = {LAST_THRESHOLD}"
        ),
        "index is wrong",
    ),
    "changed stored file": (changed_stored_package, "the package cap@3 is missing or was changed"),
    "station clock at 1970": (clock_of_1970, "clock said 1970"),
}


@pytest.mark.parametrize(("attempt", "error_type", "fact"), REFUSED.values(), ids=REFUSED)
def test_the_station_refuses_it(updated, attempt, error_type, fact):
    release(0.53, apply=False)
    error = attempt()
    assert isinstance(error, error_type)
    assert fact in error.cause


@pytest.mark.parametrize(("attempt", "message"), DETECTED.values(), ids=DETECTED)
def test_it_is_detected(updated, attempt, message):
    release(0.53, apply=False)
    assert message in attempt()
