"""A long journal opens without verifying old signatures again, and still shows all damage."""

from pathlib import Path

import pytest

from inspkg_packager.base.documents import decode, encode
from inspkg_packager.protocol.records import Checked
from inspkg_packager.signing.keys import PrivateKey, PublicKey
from inspkg_packager.signing.signed import Signed
from inspkg_packager.station.files.checkpoint import CHECKPOINT_FILE, write_checkpoint
from inspkg_packager.station.files.journal import Journal, record_path
from inspkg_packager.station.folder import Station
from plant import edit

STATION = Path("station")

pytestmark = pytest.mark.backends()


def add_records(count):
    def commit(station):
        for _ in range(count):
            station.commit(Checked(problems=(), failed=()))

    Station.change(STATION, "test", commit)


def signed_record(number):
    return decode(record_path(STATION, number).read_bytes(), Signed, "The record")


@pytest.fixture
def long_journal(running):
    add_records(120)


@pytest.fixture
def verified(monkeypatch):
    """The signatures that are verified from now on."""
    seen, real = [], PublicKey._verifies
    monkeypatch.setattr(PublicKey, "_verifies", lambda *call: seen.append(call) or real(*call))
    return seen


def test_only_the_checkpoint_and_later_records_are_verified(long_journal, verified):
    add_records(3)
    verified.clear()
    quick = Journal(STATION)
    assert len(verified) == 1 + 3
    (STATION / CHECKPOINT_FILE).write_text("{")
    assert Journal(STATION).records == quick.records


@pytest.mark.parametrize("harm", ["payload", "signature", "missing", "swapped"])
def test_damage_before_the_checkpoint_is_found(long_journal, harm):
    path, own, other = record_path(STATION, 50), signed_record(50), signed_record(51)
    match harm:
        case "payload":
            edit(path, '"account":"', '"account":"x')
        case "signature":
            path.write_bytes(encode(Signed(own.payload, own.key, other.signature)))
        case "missing":
            path.unlink()
        case "swapped":
            path.write_bytes(encode(other))
    assert Journal(STATION).damaged == [50]


def test_a_journal_with_a_lost_record_gets_a_checkpoint_too(long_journal, verified):
    path = record_path(STATION, 50)
    whole = path.read_bytes()
    edit(path, '"account":"', '"account":"x')
    add_records(1)
    verified.clear()
    assert Journal(STATION).damaged == [50]
    assert len(verified) == 2  # the checkpoint, and the damaged record
    path.write_bytes(whole)
    assert Journal(STATION).damaged == []


def test_a_checkpoint_from_another_key_confirms_nothing(long_journal):
    last = Journal(STATION).newest
    edit(record_path(STATION, last), '"account":"', '"account":"x')
    records = {number: signed_record(number) for number in range(1, last + 1)}
    write_checkpoint(STATION, records, PrivateKey.generate())
    assert Journal(STATION).damaged == [last]


def test_a_change_does_not_need_the_checkpoint(running):
    (STATION / CHECKPOINT_FILE).mkdir()
    before = Journal(STATION).newest
    add_records(120)
    assert Journal(STATION).newest == before + 120
