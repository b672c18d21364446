"""Commands that Task Scheduler, a service or another program starts, with no person at them."""

import os
import subprocess

import pytest

from plant import active, does, inspkg, process

NOBODY_TYPES = {"stdin": subprocess.DEVNULL, "timeout": 120}  # The limit only ends a hang.


@pytest.fixture
def protected_key(prepared):
    inspkg("key passphrase", typed="open sesame\nopen sesame\n")


@pytest.fixture
def nameless_account(monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)


def test_a_protected_key_is_refused_and_not_waited_for(protected_key):
    done = process("--json", "export", "cap", "--reason", "nightly", **NOBODY_TYPES)
    assert '"type": "PassphraseNeeded"' in done.stdout


def test_a_new_passphrase_is_not_waited_for(protected_key):
    environment = os.environ | {"INSPKG_PASSPHRASE": "open sesame"}
    assert process("key", "passphrase", env=environment, **NOBODY_TYPES).returncode == 1
    assert "PassphraseNeeded" in does("--json export cap", code=None)


def test_a_missing_reason_is_not_asked_for(prepared):
    assert process("export", "cap", **NOBODY_TYPES).returncode == 2


def test_piped_text_is_utf_8(prepared):
    does("threshold set cap reject=0.51", why="조명 교체")
    assert "조명 교체" in process("threshold", "history").stdout
    assert "없는파일" in process("verify", "없는파일.inspkg").stderr


def test_an_account_with_no_name_can_roll_back(updated, nameless_account):
    does("rollback --station station")
    assert active() == {"cap": 1}


def test_init_asks_an_account_with_no_name_for_one(nameless_account):
    assert "--name" in inspkg("init", code=2).output
    inspkg("init --name admin")
