"""The evidence file of a site and period, and its audit."""

import io
import json
import re
import shutil
import zipfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from msgspec.structs import replace

from agents import add_agent, agent
from inspkg import Refused, Workspace
from inspkg.admin.evidence.check import audit_evidence, read_members
from inspkg.admin.evidence.contents import Contents
from inspkg.admin.evidence.proof import Proof, authenticated
from inspkg.admin.evidence.report_1 import Report
from inspkg.admin.evidence.write import pack
from inspkg_packager.base.disk import remove_folder
from inspkg_packager.base.documents import decode
from inspkg_packager.signing.keys import PrivateKey, PublicKey
from inspkg_packager.station.folder import Station
from inspkg_registry.ledger.portable import read_entries, write_entries
from inspkg_registry.receipts import take_receipts
from plant import (
    SITE,
    ask,
    bring_receipts,
    does,
    enroll,
    failure,
    order_file,
    prepare,
    release,
    says,
)

FIXTURES = Path(__file__).parents[2] / "fixtures"
MARKUP = "<script>alert(1)</script> & more"


def now():
    return datetime.now(UTC).isoformat()


def write(options="", site=SITE, **more):
    Path("e.zip").unlink(missing_ok=True)
    return ask(f"evidence --site {site} -o e.zip {options}", **more)


def audit(options="", file="e.zip", **more):
    return ask(f"audit --evidence {file} --key key.pem {options}", **more)


def passes(file):
    return audit_evidence(Path(file), PublicKey.read(Path("key.pem"))).passed


def report():
    with zipfile.ZipFile("e.zip") as archive:
        return archive.read("report.html").decode()


def stored_entries():
    return list(read_entries(io.BytesIO(read_members(Path("e.zip"))["entries.jsonl"])))


def kind_of(stored):
    return json.loads(stored.payload)["event"]["kind"]


def signed_again(*, without=(), change=lambda contents: contents, page=None, key=None):
    """Build and sign the file again, as a dishonest person with a key would."""
    files = read_members(Path("e.zip"))
    contents = change(decode(files.pop("contents.json"), Contents, "contents"))
    del files["contents.sig"]
    kept = [each for each in stored_entries() if each.number not in without]
    lines = io.BytesIO()
    write_entries(kept, lines)
    files["entries.jsonl"] = lines.getvalue()
    try:
        files["report.html"] = page or Report(Proof(contents, authenticated(kept), files)).page()
    except Refused as error:
        cause = error.cause
    else:
        cause = None
    pack(contents, files, key or Workspace.open().key, Path("again.zip"))
    found = audit_evidence(Path("again.zip"), PublicKey.read(Path("key.pem")))
    assert cause is None or found.problems == [cause]
    return found


@pytest.fixture(scope="module")
def story(stages, tmp_path_factory):
    """cap@1 runs. In the period, cap@2 is approved, applied and rolled back."""
    root = tmp_path_factory.mktemp("evidence")
    shutil.copytree(stages / "exported", root, dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root / "work")
        patch.setenv("INSPKG_HOME", str(root / "home"))
        patch.delenv("INSPKG_REGISTRY", raising=False)
        enroll("Stranger", "operator")
        prepare("lid")
        release(0.51, "lid", apply=False)
        does("site add gumi/cam9 --dir other")
        does("apply lid@1 --site gumi/cam9")
        does("revoke lid@1")
        quality = enroll("Quality")
        does(f"site add {SITE} --dir station")
        does(f"apply cap@1 --site {SITE}")
        says("station check --station station")
        since = now()
        does("policy --approval on")
        does("threshold set cap reject=0.58", why=MARKUP)
        says("gate cap", code=1)
        does("golden accept cap --all --escapes 1", why="The mark is allowed")
        does("export cap")
        says("approve cap@2 --meaning Reviewed", home=quality)
        does(f"apply cap@2 --site {SITE}")
        does("rollback --station station --by Kim", why="Scratches passed")
        until = now()
        says("station check --station station")
        write(f"--since {since} --until {until}")
    return root, f"--since {since} --until {until}"


@pytest.fixture
def written(story, own_folder):
    """Only reads the story's station, which stays at its first place."""
    root, period = story
    shutil.copytree(root, Path.cwd().parent, dirs_exist_ok=True)
    return period


def test_the_report_answers_an_auditor_who_has_no_registry(written, open_page):
    remove_folder(Path(".inspkg"))
    found = audit()
    assert (found["passed"], found["end_is_open"], found["signed_by"]) == (True, False, "admin")
    assert found["packages"] == ["cap@1", "cap@2"]
    Path("report.html").write_text(report(), encoding="utf-8")
    page = open_page("report.html")
    runs = [row.split("\t") for row in page.locator("tbody").nth(1).inner_text().splitlines()]
    assert [(row[0], row[3]) for row in runs] == [
        ("cap@1", "reject=0.5"),
        ("cap@2", "reject=0.58"),
        ("cap@1", "reject=0.5"),
    ]
    text = page.inner_text("body")
    for fact in (MARKUP, "Quality", "Reviewed", "1 / 3", "d140", "is allowed", "Scratches passed"):
        assert fact in text


def test_other_sites_products_and_people_stay_out(written):
    assert write(written)["other_names"] == {}
    whole = Path("e.zip").read_bytes()
    assert [name for name in (b"gumi", b'"lid', b"lid@", b"Stranger") if name in whole] == []


def test_a_record_that_cannot_be_cut_is_named_and_the_report_does_not_show_it(written):
    assert list(write("--since 1970-01-01")["other_names"]) == ["lid"]
    assert "lid@" not in report()
    assert audit()["end_is_open"]


@pytest.mark.parametrize("step", [499, pytest.param(7, marks=pytest.mark.slow)])
def test_a_changed_byte_fails(written, step):
    data = Path("e.zip").read_bytes()
    for place in [*range(0, len(data), step), len(data) - 1]:
        Path("bad.zip").write_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        assert not passes("bad.zip"), place
    for changed in (data + b"\0", b"\0" + data, data[:-1], b""):
        Path("bad.zip").write_bytes(changed)
        assert not audit(file="bad.zip", code=1)["passed"]


def test_an_entry_that_is_left_out_fails_although_the_file_is_signed_again(written):
    assert signed_again().passed
    *others, closing = stored_entries()
    passed = [kind_of(each) for each in others if signed_again(without=[each.number]).passed]
    assert passed == []
    # Without the record after the period, nothing proves the end, and the audit says so.
    found = signed_again(without=[closing.number])
    assert (found.passed, found.end_is_open) == (True, True)


def test_a_false_report_or_extract_fails_although_the_file_is_signed_again(written):
    def first_package(change):
        return lambda old: replace(old, packages=(change(old.packages[0]), *old.packages[1:]))

    for page in (report().replace("0.58", "0.50"), report() + "<style>td{display:none}</style>"):
        assert not signed_again(page=page.encode()).passed
    for change in (
        lambda old: replace(old, packages=old.packages[:1]),
        lambda old: replace(old, site="gumi/cam9"),
        lambda old: replace(old, since=old.since - timedelta(days=1)),
        first_package(lambda old: replace(old, export=replace(old.export, thresholds={}))),
        first_package(lambda old: replace(old, figures=replace(old.figures, unit="part"))),
        first_package(lambda old: replace(old, export=None)),
    ):
        assert not signed_again(change=change).passed


def test_only_an_enrolled_key_under_the_first_admin_may_sign(written, tmp_path):
    stranger = PrivateKey.generate()
    assert not signed_again(key=stranger).passed
    own_name = lambda old: replace(old, signer=stranger.public.id)  # noqa: E731
    assert not signed_again(key=stranger, change=own_name, page=b"page").passed
    assert not ask("audit --evidence e.zip --key Quality.pem", code=1)["passed"]
    nobody = tmp_path / "nobody"
    assert write(home=nobody, code=1)["type"] == "NoKeyForEvidence"
    write("--unsigned", home=nobody)
    assert not audit(code=1)["passed"]
    assert audit("--unsigned")["signed_by"] is None


def test_another_sites_thresholds_stay_out_and_the_audit_says_so(running):
    does("site add busan/line9 --dir other")
    does(f"threshold set cap reject=0.53 --site {SITE} --until 2099-01-01")
    does("export cap")
    does(f"apply cap@2 --site {SITE}")
    write()
    whole = audit()["unchecked"]
    assert "The end date of reject is 2099-01-01." in report()

    does("threshold set cap reject=0.61 --site busan")
    says("gate cap", code=1)
    does("golden accept cap --site busan --all --escapes 1")
    does("export cap")
    does(f"apply cap@3 --site {SITE}")
    Path("e.zip").unlink()
    write()
    assert not re.search(rb"busan|0\.61\b", Path("e.zip").read_bytes())
    assert "reject=0.53" in report()
    assert len(audit()["unchecked"]) == len(whole) + 1


def test_bad_input_writes_nothing(written):
    assert failure(f"evidence --site {SITE} -o e.zip", code=2) == "BadInput"
    for options in ("--since 2999-01-01", "--until 2001-01-01"):
        assert write(options, code=2)["type"] == "BadInput"
    assert write(site="ulsan", code=2)["type"] == "UnknownSite"
    assert not Path("e.zip").exists()
    says("audit --evidence e.zip", code=2)


def test_a_reset_site_with_replaced_and_retired_keys(running, tmp_path):
    engineer = enroll("Park")
    does("export cap", home=engineer)
    does(f"apply cap@2 --site {SITE}", home=engineer)
    renewed = tmp_path / "renewed"
    says("key show -o renewed.pem", home=renewed)
    does("people replace Park --key renewed.pem")
    does(f"site reset {SITE}")
    after_reset = now()
    does(f"apply cap@2 --site {SITE}", home=renewed)
    assert write(home=engineer, code=1)["type"] == "NoKeyForEvidence"
    write(home=renewed)
    does("people retire Park")
    assert audit()["packages"] == ["cap@1", "cap@2"]
    entries = stored_entries()
    old_station = next(each for each in entries if kind_of(each) == "receipt")
    signer = json.loads(old_station.payload)["signer"]
    its_records = [each.number for each in entries if json.loads(each.payload)["signer"] == signer]
    key = Workspace.open(home=renewed).key
    assert signed_again(key=key).passed
    assert not signed_again(key=key, without=its_records).passed
    does(f"site remove {SITE}")
    write(f"--since {after_reset}")
    assert audit()["packages"] == ["cap@2"]


def test_a_carried_file_site_is_open_until_a_later_receipt_arrives(offline):
    release(0.52, apply=False)
    delivery = order_file("cap@2")
    assert len(write()["findings"]) == 1  # The order has no answer.
    assert (audit()["packages"], audit()["end_is_open"]) == (["cap@1"], True)
    says(f"station install {delivery} --station station")
    until = now()
    says("station check --station station")
    bring_receipts()
    assert write(f"--until {until}")["findings"] == []
    assert (audit()["packages"], audit()["end_is_open"]) == (["cap@1", "cap@2"], False)


@pytest.mark.slow
def test_a_site_with_an_agent(server):
    add_agent(server, SITE)
    does(f"apply cap@1 --site {SITE} --wait 0")
    agent(server, SITE)
    write()
    assert audit()["packages"] == ["cap@1"]


def test_a_missing_record_is_refused_until_the_station_reports_it_as_lost(offline):
    for _ in range(2):
        says("station check --station station")
    snapshot = Workspace.open().snapshot
    take_receipts(snapshot, snapshot.site(SITE), Station(Path("station")).journal.signed[-1:])
    until = now()
    assert write(code=1)["type"] == "RecordsMissing"
    sorted(Path("station/journal").glob("*.json"))[-2].unlink()
    bring_receipts()
    assert write(f"--until {until}")["findings"] == audit()["findings"] != []


def test_a_clock_that_is_ahead_moves_no_record_out_of_the_period(offline):
    release(0.52, apply=False)
    delivery = order_file("cap@2")
    with time_machine.travel(datetime.now(UTC) + timedelta(hours=9)):
        says(f"station install {delivery} --station station")
    bring_receipts()
    does("threshold set cap reject=0.53")
    write()
    assert audit()["packages"] == ["cap@1", "cap@2"]
    assert audit()["findings"]


@pytest.mark.slow
def test_a_cloned_station_is_a_finding(updated):
    shutil.copytree("station", "image")
    does(f"rollback --site {SITE}")
    remove_folder(Path("station"))
    shutil.copytree("image", "station")
    says("station check --station station")
    write()
    assert "fork" in map(kind_of, stored_entries())
    assert len(audit()["findings"]) == 1


@pytest.mark.parametrize(
    "folder", [pytest.param("format-1", marks=pytest.mark.slow), "format-1-full"]
)
def test_each_site_of_a_released_registry(folder, monkeypatch):
    shutil.copytree(FIXTURES / folder / "registry", "registry")
    shutil.copy(FIXTURES / folder / "admin.pem", "key.pem")
    monkeypatch.setenv("INSPKG_REGISTRY", "registry")
    for site in Workspace.open().snapshot.all_stations():
        packages = write("--unsigned", site.name)["packages"]
        assert audit("--unsigned")["packages"] == packages
        assert packages or site.name == "plant/removed"


@pytest.mark.parametrize("name", ["signed", "folder", "offline"])
def test_a_stored_file_of_format_1_still_passes(name):
    """If this fails, the report of format 1 was changed. Add a new format instead."""
    folder = FIXTURES / "evidence-1"
    key = folder / "admin.pem" if name == "signed" else FIXTURES / "format-1-full/admin.pem"
    found = audit_evidence(folder / f"{name}.zip", PublicKey.read(key), unsigned=name != "signed")
    assert found.problems == []
