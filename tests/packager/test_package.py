"""A package's archive, signature and verification, and the commands that read a package."""

import base64
import hashlib
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric import utils

from inspkg.workspace.home import Home
from inspkg_packager.base import limits
from inspkg_packager.base.names import is_member_name
from inspkg_packager.package.archive import write_archive
from inspkg_packager.package.errors import VerificationFailed
from inspkg_packager.package.model_signature import only, sign_files
from inspkg_packager.package.verification import verify_file
from inspkg_packager.signing.keys import CURVE_ORDER, PrivateKey, PublicKey
from plant import append, ask, does, edit, fails_with, failure, inspkg, release, says


def unpack(package):
    with zipfile.ZipFile(package) as archive:
        assert archive.testzip() is None
        archive.extractall("unpacked")
    return Path("unpacked")


def names_in(folder):
    return [p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file()]


def repack(folder, signer=None):
    if signer:
        names = set(names_in(folder)) - {"model.sig"}
        digests = {n: hashlib.sha256((folder / n).read_bytes()).hexdigest() for n in names}
        (folder / "model.sig").write_bytes(sign_files(digests, signer))
    write_archive(folder, names_in(folder), Path("repacked.inspkg"))
    return "repacked.inspkg"


@pytest.mark.parametrize("harm", ["changed", "added", "removed"])
@pytest.mark.long
def test_any_single_byte_fails_verification(exported, harm):
    data = exported.read_bytes()
    trust = only(PublicKey.read(Path("key.pem")))
    assert verify_file(exported, trust).release.sha256 == hashlib.sha256(data).hexdigest()
    for at in range(len(data) + (harm == "added")):
        if harm == "added":
            harmed = data[:at] + b" " + data[at:]
        else:
            middle = bytes([data[at] ^ 1 << at % 8]) if harm == "changed" else b""
            harmed = data[:at] + middle + data[at + 1 :]
        copy = Path(f"{at}.inspkg")
        copy.write_bytes(harmed)
        with pytest.raises(VerificationFailed):
            verify_file(copy, trust)
        copy.unlink()


def test_a_key_is_enough_to_verify(exported):
    shutil.rmtree(".inspkg")
    assert ask(f"verify {exported} --key key.pem")["who"] == "admin"


def test_a_key_saved_by_powershell_works(exported):
    Path("ps.pem").write_bytes(Path("key.pem").read_text().replace("\n", "\r\n").encode("utf-16"))
    assert ask(f"verify {exported} --key ps.pem")["verified"]


def test_a_strangers_key_fails(exported):
    stranger = PrivateKey.generate()
    Path("stranger.pem").write_text(stranger.public.pem)
    assert "not by your key" in fails_with(
        "VerificationFailed", f"verify {exported} --key stranger.pem"
    )
    forged = repack(unpack(exported), stranger)
    assert "not enrolled" in fails_with("VerificationFailed", f"verify {forged}")
    assert "not by your key" in fails_with("VerificationFailed", f"verify {forged} --key key.pem")


def test_a_package_signed_behind_the_gates_back_is_not_on_record(exported):
    folder = unpack(exported)
    edit(folder / "thresholds.json", "0.5", "0.9")
    assert failure(f"verify {repack(folder, Home.find().key())}") == "ExportNotRecorded"


def test_model_signing_accepts_the_unpacked_package(exported):
    folder = unpack(exported)
    command = [sys.executable, "-m", "model_signing", "verify", "key", folder]
    command += ["--signature", folder / "model.sig", "--public_key", "key.pem"]
    assert subprocess.run(command, capture_output=True).returncode == 0
    edit(folder / "thresholds.json", "0.5", "0.9")
    assert subprocess.run(command, capture_output=True).returncode != 0


def flip_s(folder):
    encoded = json.loads((folder / "model.sig").read_text())["dsseEnvelope"]["signatures"][0]["sig"]
    r, s = utils.decode_dss_signature(base64.b64decode(encoded))
    twin = base64.b64encode(utils.encode_dss_signature(r, CURVE_ORDER - s)).decode()
    edit(folder / "model.sig", encoded, twin)


@pytest.mark.parametrize(
    ("tamper", "message"),
    [
        (lambda f: edit(f / "thresholds.json", "0.5", "0.9"), "thresholds.json was changed"),
        (lambda f: append(f / "model/model.onnx.data", "x"), "model.onnx.data was changed"),
        (lambda f: (f / "model/model.onnx.data").unlink(), "missing: model/model.onnx.data"),
        (lambda f: append(f / "extra.txt", "x"), "not signed: extra.txt"),
        (lambda f: append(f / "model.sig", " "), "model.sig was changed"),
        (lambda f: (f / "model.sig").unlink(), "model.sig is missing"),
        (flip_s, "not valid"),
    ],
)
def test_tampering_inside_a_well_formed_archive_is_named(exported, tamper, message):
    folder = unpack(exported)
    tamper(folder)
    assert message in fails_with("VerificationFailed", f"verify {repack(folder)} --key key.pem")


def test_another_tools_zip_of_the_same_files_is_refused(exported):
    again = shutil.make_archive("again", "zip", unpack(exported))
    assert "another tool" in fails_with("VerificationFailed", "verify --key key.pem", again)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("manifest.json", '"format": 2', '"format": 3'),
        ("manifest.json", '"format": 2', '"format": 2, "novelty": true'),
        ("manifest.json", '"bits": 8', '"bits": 8, "lens_model": 0.1'),
        ("manifest.json", '"task": "anomaly"', '"task": "counting"'),
        ("thresholds.json", '"reject"', '"max_count.pit": 3, "reject"'),
    ],
)
def test_what_could_change_a_decision_needs_a_newer_inspkg(exported, file, old, new):
    folder = unpack(exported)
    edit(folder / file, old, new)
    command = f"verify {repack(folder, Home.find().key())} --key key.pem"
    assert failure(command) == "NeedsNewerInspkg"
    error = ask(command, code=1)["error"]
    assert "changed" not in error and "failed" not in error


def test_data_that_decides_nothing_is_passed_over(exported):
    folder = unpack(exported)
    edit(folder / "manifest.json", '"format": 2', '"format": 2, "extra": {"ticket": [1182]}')
    assert ask(f"verify {repack(folder, Home.find().key())} --key key.pem")["verified"]


def test_a_time_that_cannot_be_shown_is_refused(exported):
    folder = unpack(exported)
    time = json.loads((folder / "manifest.json").read_text())["time"]
    edit(folder / "manifest.json", time, "9999-12-31T23:59:59-23:00")
    assert "out of range" in fails_with(
        "VerificationFailed", f"show {repack(folder, Home.find().key())} --key key.pem"
    )


def test_an_oversized_package_is_refused_unread(exported, monkeypatch):
    monkeypatch.setattr(limits, "PACKAGE_BYTES", 1000)
    assert "the limit is 1,000" in fails_with(
        "VerificationFailed", f"verify {exported} --key key.pem"
    )


@pytest.mark.parametrize(
    "name", ["../x", "/x", "a\\b", "CON", "model/nul.txt", "a:b", "dot.", "a//b", "", "a ", "a\n"]
)
def test_names_that_are_unsafe_on_some_system_are_refused(name):
    assert not is_member_name(name)


def test_show_gives_back_a_recipe_and_model_that_export_as_the_same(prepared):
    append("cap.toml", '[metadata]\npart = "캡 [red]"\nagreed = 2026-03-14\n')
    does("export cap")
    assert "캡 [red]" in says("show cap@1 --extract back")
    assert Path("back/model.onnx.data").read_bytes() == Path("model.onnx.data").read_bytes()
    does("export back/cap.toml")
    assert ask("diff cap@1 cap@2")["differences"] == []
    assert "overwrite" in says("show cap@1 --extract back", code=2)


def test_diff_names_what_changed(exported):
    release(0.52, apply=False)
    assert ask(f"diff {exported} cap@2")["differences"] == [
        {"key": "thresholds.reject", "a": 0.5, "b": 0.52}
    ]
    assert "0.52" in says("diff cap@1 cap@2")


def test_export_overwrites_nothing(prepared):
    Path("mine.inspkg").write_text("mine")
    assert "already exists" in does("export cap -o mine.inspkg", code=2)
    assert Path("mine.inspkg").read_text() == "mine"
    made = ask("export cap -o out/", why="first")
    assert (made["version"], Path(made["path"])) == (1, Path("out/cap-1.inspkg"))
    assert made["sha256"] == hashlib.sha256(Path(made["path"]).read_bytes()).hexdigest()
    inspkg("verify out/cap-1.inspkg")
