"""What is particular to a registry at a database URL."""

import os
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import create_engine

from inspkg_registry.storage.address import Address, without_password
from inspkg_registry.storage.database import Database
from plant import SITE, ask, does, fails_with, failure, inspkg, prepare, process, release, says, sql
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
        "postgresql://me@company:s3cret@db/plant",
        "postgresql://me:s3cret@h1:5432,db/plant?application_name=a@b",
        "postgresql://h1:5432,db/plant?user=me@company&password=s3cret@s3cret/s3cret",
        "postgresql://db/plant?sslpassword=s3cret&oauth_client_secret=s3cret",
        "postgresql:/me:s3cret@db/plant",
    ],
)
def test_a_password_is_never_shown(url):
    assert "s3cret" not in without_password(url)
    assert "db/plant" in without_password(url)


@pytest.mark.parametrize(
    "mistake",
    [
        "postgresql:/me:s3cret@127.0.0.1/plant",
        "postgresql://me:s3@127.0.0.1/s3cret@127.0.0.1/plant",
        "postgresql://me:s3cret/plant",
        "postgresql://127.0.0.1/plant?password=s3&s3cret",
        "host=127.0.0.1 password=s3cret dbname=plant",
    ],
)
def test_a_password_in_a_wrong_url_is_neither_shown_nor_stored(mistake):
    for command in ("init --name admin", "status"):
        refusal = fails_with("BadInput", f"{command} --registry", mistake, code=2)
        assert "%40" in refusal
        assert "s3cret" not in refusal
    assert list(Path().iterdir()) == []


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://h1:5432,h2:5433/db?target_session_attrs=read-write",
        "postgres://me:p%40ss,1:2@h1,[::1]:5433,10.0.0.1/db",
        "postgresql://h1,h2/db?port=5433",
        "postgresql://me@db:5432/db?sslrootcert=/home/kim@corp.local/ca.pem",
        "postgresql://me@[::1]:5433/d%C3%A9?sslmode=verify-full&sslrootcert=/etc/ca.pem",
        "postgresql://h1:5432/db?user=me@company&password=a@b/c",
        "postgresql://%2Fvar%2Frun%2Fpostgresql/db",
        "postgresql:///db?host=/var/run/postgresql",
    ],
)
def test_a_url_means_the_same_as_for_libpq(url):
    engine = create_engine(Address.of_url(url).database)
    _, settings = engine.dialect.create_connect_args(engine.url)
    del settings["context"]
    assert {key: str(value) for key, value in settings.items()} == conninfo_to_dict(url)


@pytest.mark.backends("postgresql+folder", only=True)
def test_the_first_host_that_fits_is_used_and_each_failure_is_named(move_out, postgres):
    move_out()
    (closed,) = free_ports(1)
    hosts = f":{closed},127.0.0.1:{postgres.port}"
    url = os.environ["INSPKG_REGISTRY"].replace(f":{postgres.port}", hosts)
    shown = says("init --name admin --registry", f"{url}?target_session_attrs=read-write")
    refusal = says("status --registry", f"{url}?target_session_attrs=standby", code=3)
    assert "refused" in refusal
    assert "standby mode" in refusal
    assert PASSWORD not in shown + refusal
    stored = [path.read_bytes() for path in Path("..").rglob("*") if path.is_file()]
    assert stored
    assert not any(PASSWORD.encode() in content for content in stored)


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_only_an_existing_registry_may_have_another_encoding(encoding, postgres, monkeypatch):
    url = postgres.new_database(f"ENCODING '{encoding}' TEMPLATE template0")
    monkeypatch.setenv("INSPKG_REGISTRY", url)
    monkeypatch.setenv("INSPKG_STORE", "files")
    assert encoding in fails_with("DatabaseNotUtf8", "init --name admin", code=2)
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Database, "_check_encoding", lambda _: None)
        says("init --name admin")
    assert ask("backup b.zip")["missing"] == []


def test_without_the_extra_the_message_names_it():
    done = process("notify", "json://127.0.0.1", before="import sys; sys.modules['apprise'] = None")
    assert (done.returncode, '".[server]"' in done.stderr) == (3, True)
