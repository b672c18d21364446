"""Feeds a reader mutations of our own files, under a memory and a time cap. For Linux.

    python tests/support/fuzz.py receipts 20000

A mutant must be refused with a message, or else be taken with exactly the original's effect.
Half of the mutants get their container and signature made good again, to reach what lies behind.
"""

import json
import os
import random
import resource
import shutil
import signal
import sys
import tempfile
import zipfile
from pathlib import Path

import msgspec

from inspkg import InspkgError, Workspace
from inspkg.fleet.carried_receipts import import_receipts
from inspkg.line.operating import offline
from inspkg_packager.base.documents import encode, sha256
from inspkg_packager.package.archive import write_archive
from inspkg_packager.package.model_signature import only, sign_files
from inspkg_packager.package.verification import verify_file
from inspkg_packager.protocol.orders import Order
from inspkg_packager.protocol.records import Record
from inspkg_packager.signing.keys import PrivateKey
from inspkg_packager.signing.signed import Signed
from plant import active, does, enroll, enroll_offline, inspkg, order_file, prepare

MEMORY, SECONDS = 3 * 2**30, 20
ODD = [
    None,
    True,
    -1,
    0,
    2**31,
    2**64,
    1e308,
    "",
    "../..",
    "\0",
    "x" * 5000,
    [],
    {},
    [[]],
    "0" * 64,
]
ODD += ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"]
chance = random.Random(0)
MUTANT = Path("mutant")


def scramble(data):
    at, span = chance.randrange(len(data)), chance.choice([1, 2, 4, 8, 300])
    patch = chance.choice(
        [
            chance.randbytes(span),
            b"\xff" * span,
            bytes(span),
            b"",
            b"[" * 5000,
            data[at : at + span] * 2,
        ]
    )
    return data[:at] if chance.random() < 0.1 else data[:at] + patch + data[at + span :]


def twist(data):
    """Replaces or removes one value, somewhere in a JSON document."""
    root = node = json.loads(data)
    while True:
        key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], dict | list) and node[key] and chance.random() < 0.8):
            break
        node = node[key]
    if chance.random() < 0.2:
        del node[key]
    else:
        node[key] = chance.choice(ODD)
    return json.dumps(root, separators=(",", ":"), ensure_ascii=False).encode()


def signed_again(signed, kind, key):
    payload = twist(bytes(signed.payload))
    return Signed(msgspec.Raw(payload), signed.key, key.sign(kind.message(payload)))


def repacked(original, change):
    shutil.rmtree("parts", ignore_errors=True)
    with zipfile.ZipFile(original) as archive:
        archive.extractall("parts")
        names = archive.namelist()
    change(Path("parts"), names)
    write_archive(Path("parts"), names, MUTANT)


class Plant:
    def __init__(self):
        inspkg("init --name admin")
        prepare()
        does("export cap")
        enroll_offline()
        enroll("colleague")
        self.key, self.station_key = (
            Workspace.open().key,
            PrivateKey.read(Path("station/keys/station.pem")),
        )
        self.files = {"package": Path("cap-1.inspkg"), "delivery": Path(order_file("cap@1"))}
        self.files["invitation"] = next(Path("stick").glob("*.invitation"))
        shutil.copytree("station", "installed")
        offline.install_delivery(self.files["delivery"], Path("installed"))
        self.files["receipts"] = offline.write_receipts(Path("installed"), Path("all.receipts"))

    def forge(self, reader):
        """A mutant from someone who has the key."""
        original = self.files[reader]
        if reader in ("package", "delivery"):
            repacked(original, self._forge_package if reader == "package" else self._forge_order)
        elif reader == "invitation":
            MUTANT.write_bytes(twist(original.read_bytes()))
        else:
            last = msgspec.json.decode(
                Path("installed/journal/000003.json").read_bytes(), type=Signed
            )
            MUTANT.write_bytes(encode(signed_again(last, Record, self.station_key)))

    def _forge_package(self, folder, names):
        victim = folder / chance.choice(["manifest.json", "thresholds.json"])
        victim.write_bytes(twist(victim.read_bytes()))
        digests = {n: sha256((folder / n).read_bytes()) for n in names if n != "model.sig"}
        (folder / "model.sig").write_bytes(sign_files(digests, self.key))

    def _forge_order(self, folder, _):
        path = folder / "delivery.json"
        delivery = msgspec.json.decode(path.read_bytes(), type=dict[str, msgspec.Raw])
        order = signed_again(msgspec.json.decode(delivery["order"], type=Signed), Order, self.key)
        path.write_bytes(
            twist(path.read_bytes())
            if chance.random() < 0.3
            else encode({**delivery, "order": order})
        )

    def read(self, reader, file):
        """Returns the effect, on copies. What was taken must leave all in working order."""
        for copy in ("station-copy", "registry-copy", "home-copy"):
            shutil.rmtree(copy, ignore_errors=True)
        if reader == "package":
            return verify_file(file, only(self.key.public)).release
        if reader == "invitation":
            # It is not signed: people compare the registry's id, and the registry checks the rest.
            return bool(offline.enroll(file, Path("station-copy")))
        if reader == "delivery":
            shutil.copytree("station", "station-copy")
            offline.install_delivery(file, Path("station-copy"))
            inspkg("status --station station-copy")
            return active("station-copy")
        shutil.copytree(".inspkg", "registry-copy", ignore=shutil.ignore_patterns("files"))
        imported = import_receipts(Workspace.open("registry-copy", home="home-copy"), [file])
        for command in ("status", "history", "where cap@1"):
            inspkg(f"{command} --registry registry-copy", home="home-copy")
        return imported


def fuzz(reader, tries):
    plant, refused = Plant(), 0
    original = plant.files[reader]
    effect = plant.read(reader, original)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    for number in range(tries):
        MUTANT.unlink(missing_ok=True)
        forged = number % 2
        plant.forge(reader) if forged else MUTANT.write_bytes(scramble(original.read_bytes()))
        signal.alarm(SECONDS)
        try:
            assert plant.read(reader, MUTANT) == effect or forged, (
                f"mutant {number} had another effect"
            )
        except InspkgError as error:
            assert error.cause
            refused += 1
    return refused


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ["INSPKG_HOME"] = str(Path(folder, "home"))
        print(fuzz(sys.argv[1], int(sys.argv[2])))
