"""What was stored in format 1 opens, whole. A later release may add keys to what it answers."""

import json
import shutil
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pytest

from inspkg import Inspector
from inspkg_packager.base.documents import fingerprint
from inspkg_packager.package.model_signature import only
from inspkg_packager.package.verification import verify_file
from inspkg_packager.protocol.carried import read_delivery
from inspkg_packager.signing.keys import PublicKey
from inspkg_packager.station.folder import Station
from plant import SITE, ask, says, write_inspection
from released import FOLDER, Command

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPECTED = json.loads((FIXTURES / "format-1-full/expected.json").read_text())

# The kinds of format 1. Later formats add to them, so they are not taken from the code.
ENTRY_KINDS = {
    "init", "trust", "approve", "resume", "golden-set", "golden-accept", "golden-add",
    "dataset-add", "dataset-use", "threshold-set", "gate", "export-refused", "export",
    "site-invite", "site-add", "site-remove", "viewer-add", "viewer-remove", "order", "summaries",
    "receipt",
}  # fmt: skip
CHANGE_KINDS = {"enroll", "retire", "compromise", "require-approval", "revoke"}
ACT_KINDS = {
    "enrolled", "applied", "declined", "rolled-back", "withdrawn", "restored", "learned",
    "checked", "pruned", "summarized", "configured",
}  # fmt: skip


@pytest.fixture
def format_1(own_folder, monkeypatch):
    shutil.copytree(FIXTURES / "format-1", ".", dirs_exist_ok=True)
    monkeypatch.setenv("INSPKG_REGISTRY", "registry")


@pytest.fixture
def full(own_folder, monkeypatch):
    shutil.copytree(FIXTURES / "format-1-full", ".", dirs_exist_ok=True)
    monkeypatch.setenv("INSPKG_REGISTRY", "registry")


def like(found, expected):
    """`found` without the keys that `expected` does not have, and with close scores made equal."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return {key: like(found[key], expected[key]) for key in expected if key in found}
    if isinstance(found, list | tuple) and isinstance(expected, list):
        return [*map(like, found, expected), *found[len(expected) :]]
    if isinstance(expected, float) and found == pytest.approx(expected, abs=1e-5):
        return expected
    return found


def assert_contains(found, expected):
    assert like(found, expected) == expected


def with_the_twin_revoked(rows):
    """cap@4 decides exactly as the revoked cap@3, which the first release did not flag."""
    for row in rows:
        row = dict(row)
        if row["site"] == "plant/folder" and "state" in row:
            row["state"] = "revoked"
        if (row.get("inspection"), row.get("version")) == ("cap", 4):
            row["revoked"] = True
        yield row


def assert_decides_as_released(inspector, package):
    expected = EXPECTED["packages"][package]
    assert_contains(msgspec.to_builtins(inspector.release), expected["release"])
    results = {path.name: inspector.inspect(path) for path in Path("probes").iterdir()}
    assert_contains(msgspec.to_builtins(results), expected["probes"])


def stored_events():
    """Read as plain JSON, so that this shows what the fixture contains, whatever the code does."""
    lines = Path("ledger.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(json.loads(line)["payload"])["event"] for line in lines]


def stored_payloads(kind):
    return [event["signed"]["payload"] for event in stored_events() if event["kind"] == kind]


def test_the_package(format_1):
    shown = ask("show cap-2.inspkg --key admin.pem --report report.html")
    assert (shown["format"], shown["version"], shown["gate"]["images"]) == (1, 2, 6)
    with Inspector.from_package("cap-2.inspkg", "admin.pem") as inspector:
        assert inspector.inspect(np.full((8, 8), 126, np.uint8)).decision == "NG"


def test_the_registry(format_1):
    audit = ask("audit")
    assert (audit["passed"], audit["head"]) == (
        True,
        ask("audit --ledger ledger.jsonl --key admin.pem")["head"],
    )
    assert len(ask("history")) == audit["entries"]
    assert [c["reason"] for c in ask("threshold history")] == [
        "From training",
        "Version 1",
        "Midway",
        "Stricter",
    ]
    assert [(row["site"], row["version"]) for row in ask("status")] == [(SITE, 2)]
    standing = ask("show cap@3 --report report.html")["standing"]
    assert (standing["approvals"][0]["name"], standing["revoked"]) == ("quality", "Too strict")
    assert [row["set"] for row in ask("dataset list cap")] == ["golden", "training"]
    assert "0.4" in says("diff cap@1 cap@3")


def test_the_station(format_1):
    station = Station(Path("station"))
    assert station.pointer_is_current
    releases = {release for record in station.journal.records for release in record.releases}
    assert sorted(station.verify(release).manifest.version for release in releases) == [1, 2, 3]
    assert str(station.state.rollback_target("cap")) == "cap@1"
    assert ask("receipts", *Path("station/journal").iterdir())[0]["new"] == 0
    with Inspector.from_station("station") as inspector:
        assert inspector.release.version == 2


def test_the_full_fixture_has_every_kind(full):
    assert {event["kind"] for event in stored_events()} == ENTRY_KINDS
    assert {update["change"]["kind"] for update in stored_payloads("trust")} == CHANGE_KINDS
    assert {record["act"]["kind"] for record in stored_payloads("receipt")} == ACT_KINDS
    journals = Path("stations").glob("*/journal/*.json")
    acts = [json.loads(path.read_bytes())["payload"]["act"] for path in journals]
    assert {act["kind"] for act in acts} == ACT_KINDS

    rollbacks = [act for act in acts if act["kind"] == "rolled-back"]
    assert any(act["witness"] for act in rollbacks)
    assert any(act["order"] for act in rollbacks)
    assert {act["cut_short"] for act in acts if act["kind"] == "restored"} == {True, False}
    assert {order["changeover"] for order in stored_payloads("order")} == {None, "add", "replace"}
    tasks = {ask("show", path)["recipe"]["output"]["task"] for path in Path("packages").iterdir()}
    assert tasks == {"anomaly", "classification", "detection", "segmentation"}


def test_the_full_fixture_has_what_only_format_1_allows(full):
    """cap@4 decides as the revoked cap@3, and its exporter had replaced its approver's key."""
    changes = [update["change"] for update in stored_payloads("trust")]
    (revoked,) = [change["release"] for change in changes if change["kind"] == "revoke"]
    order = next(each for each in stored_payloads("order") if each["approval"])
    assert (revoked["version"], order["release"]["version"]) == (3, 4)
    assert order["release"]["behavior"] == revoked["behavior"]

    updates = [event["signed"] for event in stored_events() if event["kind"] == "trust"]
    (replacement,) = [each for each in updates if each["payload"]["change"].get("replaces")]
    new_key = PublicKey.from_pem(replacement["payload"]["change"]["person"]["public_key"])
    assert order["approval"]["key"] == new_key.id
    assert replacement["key"] == ask("show cap@4")["key"]
    assert ask("policy")["approval"]


def test_the_full_registry_and_its_exported_ledger_pass_the_audit(full):
    assert_contains(ask("audit"), EXPECTED["audit"])
    assert_contains(ask("audit --rebuild-index"), EXPECTED["audit"])
    exported = ask("audit --ledger ledger.jsonl --key admin.pem")
    assert_contains(exported, {"passed": True, "head": EXPECTED["audit"]["head"]})


def test_the_backup_restores_to_the_same_registry(full, monkeypatch):
    history = ask("history")
    monkeypatch.setenv("INSPKG_REGISTRY", "restored")
    assert_contains(ask("restore backup.zip"), {"head": EXPECTED["audit"]["head"], "missing": []})
    assert_contains(ask("audit"), EXPECTED["audit"])
    assert ask("history") == history


def test_the_full_registry_has_the_same_history(full):
    history = ask("history")
    assert len(history) == EXPECTED["history"]["count"]
    assert Counter(item["kind"] for item in history) == EXPECTED["history"]["kinds"]
    assert_contains(ask("threshold history"), EXPECTED["threshold_history"])
    assert_contains(ask("people list"), EXPECTED["people"])
    assert_contains(ask("dataset list cap"), EXPECTED["datasets"])
    assert ask("viewer list") == []
    for name, periods in EXPECTED["summaries"].items():
        assert_contains(ask(f"drift {name}")["periods"], periods)


def test_the_full_registry_knows_what_ran_where(full):
    assert_contains(ask("status"), [*with_the_twin_revoked(EXPECTED["status"])])
    assert_contains(ask("site list"), [*with_the_twin_revoked(EXPECTED["sites"])])
    windows = {
        package: [window for window in ask(f"where {package}") if window["package"] == package]
        for package in EXPECTED["where"]
    }
    assert_contains(windows, EXPECTED["where"])


def test_status_names_the_sites_with_the_old_rule_for_class_thresholds(full):
    named = {row["inspection"] for row in ask("status") if "old rule" in " ".join(row["notes"])}
    assert "lid" in named and "cap" not in named


@pytest.mark.parametrize("name", EXPECTED["packages"])
def test_a_stored_package_keeps_its_hashes_and_decisions(full, name):
    expected = EXPECTED["packages"][name]
    digest = expected["release"]["sha256"]
    file = Path(shutil.copyfile(f"registry/files/{digest[:2]}/{digest}", "stored.inspkg"))
    exporter = next(person for person in ask("people list") if person["name"] == expected["who"])
    key = Path("exporter.pem")
    key.write_text(exporter["pem"])
    with Inspector.from_package(file, key) as inspector:
        assert_decides_as_released(inspector, name)

    # An export compares these with the ledger's, to tell whether the model has changed.
    package = verify_file(file, only(PublicKey.read(key)))
    assert fingerprint(package.model_files) == expected["model"]
    assert fingerprint(package.manifest.recipe.pipeline) == expected["pipeline"]


@pytest.mark.parametrize("name", ["cap", "lid", "board", "tile"])
def test_a_package_file_of_each_task_opens(full, name):
    expected = EXPECTED["packages"][f"{name}@1"]
    verified = {"verified": True, "sha256": expected["release"]["sha256"]}
    assert_contains(ask(f"verify packages/{name}-1.inspkg --key admin.pem"), verified)
    assert_contains(ask(f"verify packages/{name}-1.inspkg"), verified)
    shown = ask(f"show packages/{name}-1.inspkg --report report.html")
    assert (shown["format"], shown["thresholds"]) == (1, expected["thresholds"])


def test_format_1_judges_each_class_alone_once_one_has_a_threshold(full):
    """The score, 0.88, is above reject=0.6. No class reaches its own threshold."""
    rows = ask("run --package packages/lid-1.inspkg --key admin.pem probes/split.png")
    assert_contains(rows, [{"decision": "OK", "class_scores": {"scratch": 0.38, "dent": 0.5}}])


@pytest.mark.parametrize("link", EXPECTED["stations"])
def test_a_station_runs_what_it_ran(full, link):
    expected, folder = EXPECTED["stations"][link], Path("stations", link)
    assert_contains(ask(f"status --station {folder}"), [*with_the_twin_revoked(expected["status"])])
    assert len(ask(f"history --station {folder}")) == expected["records"]
    assert ask("receipts", *(folder / "journal").iterdir())[0]["new"] == 0
    for row in expected["status"]:
        with Inspector.from_station(folder, row["inspection"]) as inspector:
            assert_decides_as_released(inspector, f"{row['inspection']}@{row['version']}")


def test_a_result_log_is_read(full):
    periods = ask("drift cap stations/folder/logs")["periods"]
    assert_contains(periods, EXPECTED["summaries"]["cap"])


def test_carried_files_are_read(full, tmp_path):
    site = {"site": "plant/offline"}
    assert_contains(ask("receipts carried/offline.receipts"), [site | {"new": 0, "gaps": []}])
    assert_contains(ask("station enroll carried/offline.invitation --station new"), site)
    assert_contains(ask("station install carried/updates.delivery --station new"), site)
    assert [item["kind"] for item in ask("history --station new")] == ["station", "learned"]

    # The order is for a station whose key was not kept, so it can be read but not installed.
    delivery, package = read_delivery(Path("carried/order.delivery"), tmp_path)
    assert delivery.site == "plant/offline"
    assert package.read_bytes() == Path("packages/lid-1.inspkg").read_bytes()


def test_the_first_release_is_imported_from_where_it_was_installed(released):
    names = ("inspkg", "inspkg_gates", "inspkg_packager", "inspkg_registry")
    source = "import sys\nfor name in sys.argv[1:]: print(__import__(name).__file__)"
    files = released.python(source, *names).stdout.splitlines()
    assert [Path(file) for file in files] == [FOLDER / name / "__init__.py" for name in names]


def test_a_station_that_the_first_release_fills_now_opens(released):
    write_inspection()
    *_, refused, applied = released.batch(
        "init --name admin",
        Command("golden set cap golden.csv", why="first set"),
        Command("threshold set cap reject=0.5", why="from training"),
        Command("export cap", why="first release"),
        Command(f"site add {SITE} --dir station", why="new line"),
        Command(f"apply cap@1 --site {SITE}", why="no key", home="../stranger", code=None),
        Command(f"--json apply cap@1 --site {SITE}", why="start"),
    )
    assert refused.exit_code != 0
    assert_contains(ask("status --station station"), applied.json["active"])
    assert_contains(released.ask("status"), applied.json["active"])
    assert ask("audit")["passed"]
