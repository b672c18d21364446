"""What is particular to a registry at a database URL."""

import os
from pathlib import Path

import psycopg
import pytest

from inspkg_registry.storage.address import without_password
from plant import SITE, ask, does, failure, inspkg, prepare, process, release, says, sql
from services import PASSWORD, free_ports

pytestmark = pytest.mark.backends("postgresql+s3", only=True)


def test_a_sqlite_registry_moves_with_its_ledger_unchanged(move_out):
    inspkg("init --name admin")
    prepare()
    does(f"site add {SITE} --dir station")
    release(0.52)
    says("backup b.zip")
    says("backup before.jsonl --ledger-only")
    history = ask("history")
    move_out()
    assert failure("status", code=2) == "NoRegistry"
    says("restore b.zip")
    says("backup after.jsonl --ledger-only")
    assert Path("after.jsonl").read_bytes() == Path("before.jsonl").read_bytes()
    assert ask("history") == history
    release(0.53)
    assert ask("audit")["passed"]
    assert not Path(".inspkg").exists()


def test_init_and_mistakes_in_the_settings(move_out, monkeypatch, postgres):
    move_out()
    url, store = os.environ["INSPKG_REGISTRY"], os.environ["INSPKG_STORE"]
    monkeypatch.delenv("INSPKG_STORE")
    assert "INSPKG_STORE" in says("init --name admin", code=2)
    monkeypatch.setenv("INSPKG_STORE", store)
    with monkeypatch.context() as patch:
        patch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
        assert "credentials" in says("init --name admin", code=3)
    assert failure("status", code=2) == "NoRegistry"
    shown = says("init --name admin --registry", url)
    assert "already a registry" in says("init --name admin", code=1)
    prepare()
    with pytest.raises(psycopg.Error, match="append-only"):
        sql("TRUNCATE entry", guarded=True)

    monkeypatch.setenv("INSPKG_STORE", "my-own-files")
    assert "does not contain the files" in does("export cap", code=2)
    with psycopg.connect(foreign := postgres.new_database()) as connection:
        connection.execute("CREATE TABLE orders (id int)")
    shown += says("init --registry", foreign, code=2)
    shown += says("status --registry", url.replace(str(postgres.port), str(*free_ports(1))), code=3)
    shown += says("status --registry", url.replace(PASSWORD, f"a@{PASSWORD}"), code=2)
    assert all(cause in shown for cause in ("another program's", "refused", "%40"))
    assert PASSWORD not in shown


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:s3cret@db/plant",
        "postgresql://me:s3cret:/@s3cret@db/plant",
        "postgresql://db/plant?user=me&password=s3cret&sslmode=require",
    ],
)
def test_a_password_is_never_shown(url):
    assert "s3cret" not in without_password(url)
    assert "db/plant" in without_password(url)


def test_without_the_extra_the_message_names_it():
    done = process("serve", before="import sys; sys.modules['anyio'] = None")
    assert (done.returncode, '".[server]"' in done.stderr) == (3, True)
