"""Auditing an exported ledger, and what an audit finds at a station."""

from pathlib import Path

import pytest

from plant import (
    SITE,
    active,
    ask,
    does,
    edit,
    enroll,
    fails_with,
    release_folder,
    says,
)

pytestmark = pytest.mark.backends()


def test_an_exported_ledger_is_audited_with_one_public_key(updated, move_out):
    enroll("colleague")
    head = ask("backup l.jsonl --ledger-only")["head"]
    move_out()
    assert ask("audit --ledger l.jsonl --key key.pem", home=Path("../auditor"))["head"] == head
    assert "not with the key that you gave" in says(
        "audit --ledger l.jsonl --key colleague.pem", code=1
    )
    edit("l.jsonl", "0.52", "0.25")
    assert "not valid" in says("audit --ledger l.jsonl --key key.pem", code=1)


def test_an_edited_release_does_not_run_and_applying_it_again_repairs_it(updated):
    edit(release_folder() / "thresholds.json", "0.52", "0.99")
    assert "thresholds.json was changed" in fails_with(
        "VerificationFailed", "run --station station images"
    )
    assert "thresholds.json was changed" in says("audit", code=1)
    does(f"apply cap@2 --site {SITE}")
    says("audit")
    does("rollback --station station")
    assert active() == {"cap": 1}


def test_an_edited_pointer_is_repaired_and_reported(updated):
    edit("station/active.json", '"version": 2', '"version": 1')
    assert "changed by hand" in says("audit", code=1)
    assert active() == {"cap": 2}
