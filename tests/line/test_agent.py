"""An agent and a server, one round at a time."""

import os
import shutil
import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from agents import (
    add_agent,
    agent,
    agent_failure,
    call,
    folder_of,
    get,
    invite,
    pass_of,
    serving,
    states,
)
from inspkg import EnvironmentFailure, Workspace, revoke
from inspkg.line.agent import client, self_test_process
from inspkg.line.agent.polling import Agent
from inspkg.line.errors import WrongDownload
from inspkg_packager.protocol.calls import Poll, Sent
from inspkg_packager.station.folder import Station
from inspkg_registry.storage.heartbeats import Heartbeat, heartbeats, save_heartbeats
from plant import SITE, active, ask, does, enroll, failure, overwrite_stored, release, says
from services import until

STATION = folder_of(SITE)
OTHER = "ulsan/line3/cam1"

pytestmark = pytest.mark.backends()


def order(package, site=SITE, options=""):
    assert ask(f"apply {package} --site {site} --wait 0 {options}", why="ordered")["pending"]


def applied():
    return [h["what"].split()[1] for h in ask(f"history --site {SITE}") if h["kind"] == "apply"]


@pytest.fixture
def url(server):
    """The site has an agent, and runs cap@1. cap@2 is exported."""
    add_agent(server, SITE)
    order("cap@1")
    agent(server, SITE)
    release(0.52, apply=False)
    return server


def test_an_earlier_order_does_not_undo_a_rollback_at_the_line(url):
    order("cap@2")
    agent(url, SITE)
    release(0.53, apply=False)
    order("cap@3")
    does(f"rollback --station {STATION} --by night", why="too many rejects")
    agent(url, SITE)
    assert active(STATION) == {"cap": 1}
    until(lambda: states() == {SITE: "held"})
    assert "cap@3 is no longer valid" in says("status")
    refusal = ask(f"apply cap@2 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "RolledBackBefore"
    assert "too many rejects" in refusal["error"]
    order("cap@3")
    agent(url, SITE)
    assert (active(STATION), states()) == ({"cap": 3}, {SITE: "ok"})
    assert not Path(STATION, "downloads").exists()
    assert ask("audit")["passed"]


def test_a_station_that_was_off_never_runs_what_was_replaced_or_withdrawn(url):
    release(0.53, apply=False)
    release(0.54, apply=False)
    for package in ("cap@2", "cap@3", "cap@4"):
        order(package)
    assert "may STILL RUN" in does("rollback --package cap@4 --wait 0.01", code=3)
    agent(url, SITE)
    assert applied() == ["cap@1", "cap@3"]
    refusal = ask(f"apply cap@4 --site {SITE}", why="for a test", code=1)
    assert refusal["type"] == "RolledBackBefore"
    assert "admin rolled" in refusal["error"]
    assert ask("where cap@2") == ask("where cap@4") == []
    assert ask("audit")["passed"]


def test_a_rollback_by_order_goes_back_once_however_often_it_is_given(url):
    order("cap@2")
    agent(url, SITE)
    for _ in range(2):
        refusal = ask(f"rollback --site {SITE} --by night --wait 0.01", why="rejects", code=3)
        assert refusal["type"] == "NoAnswerFromAgent"
        assert "NOT have switched" in refusal["error"]
        assert "inspkg rollback --station" in refusal["next_step"]
    release(0.53, apply=False)
    agent(url, SITE)
    assert active(STATION) == {"cap": 1}
    assert ask("history")[-1]["who"] == "admin (for night, not verified)"
    does(f"rollback --site {SITE} --wait 0")
    agent(url, SITE)
    says(f"station check --station {STATION}")
    agent(url, SITE)
    assert "no version before cap@1" in says("status")
    assert (active(STATION), states()) == ({"cap": 1}, {SITE: "failed"})


def test_a_rollback_is_not_confused_by_an_open_withdrawal_of_another_package(url):
    order("cap@2")
    release(0.53, apply=False)
    order("cap@3", options="--standby")
    agent(url, SITE)
    does("rollback --package cap@3 --wait 0")
    assert ask(f"rollback --site {SITE} --dry-run")["would_run"] == ["cap@1"]
    does(f"rollback --site {SITE} --wait 0")
    agent(url, SITE)
    assert active(STATION) == {"cap": 1}


def test_a_rollback_of_an_unanswered_apply_cancels_only_that_apply(url):
    order("cap@2")
    agent(url, SITE)
    release(0.53, apply=False)
    order("cap@3")
    assert failure(f"rollback --site {SITE} --dry-run") == "OtherOrderPending"
    for _ in range(2):
        does(f"rollback --site {SITE} --wait 0")
    agent(url, SITE)
    assert active(STATION) == {"cap": 2}


def test_a_revocation_arrives_and_a_damaged_copy_is_never_installed(url):
    digest = ask("show cap@2")["sha256"]
    order("cap@2")
    overwrite_stored(digest, Path("cap-1.inspkg").read_bytes())
    assert agent_failure(url, SITE) == "WrongDownload"
    until(lambda: "The download of cap@2" in says("status"))
    does(f"revoke {digest[:12]}")
    agent(url, SITE)
    assert "cap@2 is no longer valid: its package is revoked" in says("status")
    assert active(STATION) == {"cap": 1}


def test_the_agent_reports_its_trouble_in_the_words_that_it_is_given(url):
    order("cap@2")
    overwrite_stored(ask("show cap@2")["sha256"], Path("cap-1.inspkg").read_bytes())

    def describe(error):
        return f"Described {type(error).__name__}."

    with pytest.raises(WrongDownload):
        Agent(Path(STATION), client.Client(url), 10, describe=describe).run_once()
    until(lambda: "Described WrongDownload." in says("status"))


def test_a_self_test_that_crashes_is_a_refusal(url, monkeypatch):
    Path("broken").mkdir()
    Path("broken/onnxruntime.py").write_text("import os; os._exit(139)")
    monkeypatch.setenv("PYTHONPATH", str(Path("broken").absolute()), prepend=os.pathsep)
    order("cap@2")
    agent(url, SITE)
    assert "crashed with code 139" in says("status")
    assert active(STATION) == {"cap": 1}


def test_no_contact_shows_and_a_wrong_clock_locks_nobody_out(url, monkeypatch):
    class DeadBattery(datetime):
        @classmethod
        def now(cls, _):
            return datetime(1970, 1, 2, tzinfo=UTC)

    database = Workspace.open().ledger.database
    (station,) = until(lambda: heartbeats(database))
    long_ago = Heartbeat(datetime.now(UTC) - timedelta(minutes=3), 10, None)
    until(lambda: save_heartbeats(database, {station: long_ago}) or states() == {SITE: "silent"})
    monkeypatch.setattr(client, "datetime", DeadBattery)
    agent(url, SITE)
    until(lambda: states() == {SITE: "ok"})


def test_a_station_gets_nothing_that_belongs_to_another(url):
    add_agent(url, OTHER)
    order("cap@2")
    download = f"GET /v1/packages/{ask('show cap@2')['sha256']}"
    poll = "POST /v1/poll"
    assert call(url, SITE, download, Range="bytes=7-").data == Path("cap-2.inspkg").read_bytes()[7:]
    assert call(url, OTHER, download).status == 403
    assert call(url, OTHER, poll, Poll(10)).json()["order"] is None
    theirs = Sent(tuple(Station(Path(STATION)).journal.signed))
    assert call(url, OTHER, "POST /v1/receipts", theirs).status == 403
    assert call(url, SITE, "POST /v1/receipts", theirs).json() == {"new": 0}

    token = ask("viewer add screen", why="x1")["token"]
    stale = datetime.now(UTC) - timedelta(hours=1)
    for header in ("", f"Bearer {token}", pass_of(SITE, poll), pass_of(SITE, download, time=stale)):
        assert call(url, SITE, download, Authorization=header).status == 401
    assert (
        call(url, SITE, poll, Poll(10), Authorization=pass_of(SITE, poll, b"other")).status == 401
    )
    assert call(url, SITE, "GET /").status == 401
    assert call(url, SITE, poll, "x" * 20_000).status == 413
    assert call(url, SITE, poll, {"interval": -1}).status == 400
    does(f"site remove {SITE}")
    assert call(url, SITE, download).status == 401
    assert get(f"{url}/health").json() == {"ok": True}


def test_two_answers_to_one_invitation_need_a_choice(server):
    invitation = invite(SITE)
    assert failure(f"site accept {SITE}") == "NoAgentWaiting"
    for site in (SITE, "impostor"):
        output = agent(server, site, f"--invitation {invitation}", code=1)
        assert f"inspkg site accept {SITE}" in output
    assert failure("site accept ulsan") == "SeveralAgentsWaiting"
    says("site accept ulsan --key", Station(Path(STATION)).state.station[:12])
    agent(server, SITE, f"--invitation {invitation}")
    assert agent_failure(server, "impostor") == "NotAdmitted"


def test_a_site_with_a_folder_changes_to_an_agent_and_a_clone_is_stopped(server):
    does(f"site add {SITE} --dir {STATION}")
    assert "--agent" in agent(server, SITE, code=1)
    does(f"site add {SITE} --agent")
    shutil.copytree(STATION, "clone")
    order("cap@1")
    agent(server, SITE)
    assert agent_failure(server, "clone") == "StationForked"
    assert f"inspkg site reset {SITE}" in agent(server, "clone", code=1)
    assert (active(STATION), active("clone")) == ({"cap": 1}, {})


def test_after_a_restore_what_agents_send_is_kept_for_resume(exported, move_out):
    with serving() as url:
        add_agent(url, SITE)
        says("backup b.zip")
        order("cap@1")
        agent(url, SITE)
    move_out()
    says("restore b.zip")
    does("resume")
    with serving() as url:
        assert "inspkg resume" in agent(url, SITE, code=1)
        until(lambda: states() == {SITE: "failed"})
        assert ask("rollback --package cap@1 --dry-run")["sites"]
        assert "ordered cap@1" in does("resume")
        agent(url, SITE)
    assert (applied(), ask("audit")["passed"]) == (["cap@1"], True)


@pytest.mark.parametrize(
    ("line", "error_type"),
    [
        ("agent --station s --server http://192.0.2.1", "UnencryptedServerAddress"),
        ("serve --host 192.0.2.1", "ListeningWithoutTls"),
    ],
)
def test_plain_http_over_a_network_is_refused_by_default(line, error_type, monkeypatch):
    def no_network(*_, **__):
        pytest.fail("The address must be refused before the network is used.")

    with monkeypatch.context() as patch:
        for function in ("getaddrinfo", "create_server"):
            patch.setattr(socket, function, no_network)
        refusal = ask(line, code=2)
    assert refusal["type"] == error_type
    assert "--allow-http" in refusal["next_step"]


def test_no_receipt_reports_a_switch_that_the_line_has_not_made(url, monkeypatch):
    def in_use(*_):
        raise EnvironmentFailure("A line program has active.json open.")

    order("cap@2")
    with monkeypatch.context() as patch:
        patch.setattr("inspkg_packager.station.folder.write_pointer", in_use)
        for _ in range(2):
            agent(url, SITE, code=3)
        assert (applied(), active(STATION)) == (["cap@1"], {"cap": 1})
    agent(url, SITE)
    assert (applied(), active(STATION)) == (["cap@1", "cap@2"], {"cap": 2})


def test_a_package_that_is_revoked_during_its_self_test_is_not_installed(url, monkeypatch):
    def revoking(*arguments, run=self_test_process._run):
        revoke(Workspace.open(), "cap@2", reason="cracks")
        return run(*arguments)

    order("cap@2")
    monkeypatch.setattr(self_test_process, "_run", revoking)
    agent(url, SITE)
    assert active(STATION) == {"cap": 1}


def test_withdrawals_wait_for_no_download_and_reach_what_a_site_would_fall_back_to(url):
    release(0.53, apply=False)
    for package in ("cap@2", "cap@3"):
        order(package)
        agent(url, SITE)
    release(0.54, apply=False)
    order("cap@4")
    assert "cancels the order for cap@4" in does("rollback --package cap@3 --wait 0")
    does("rollback --package cap@2 --wait 0")
    refusal = ask("rollout cap@3 --site ulsan", why="again", code=1)
    assert refusal["type"] == "RolloutBlocked"
    assert "cap@3 was withdrawn" in refusal["error"]
    agent(url, SITE)
    assert (active(STATION), applied()) == ({"cap": 1}, ["cap@1", "cap@2", "cap@3"])


def test_a_withdrawal_whose_signer_has_left_shows_as_failed(url):
    does("rollback --package cap@1 --wait 0", home=enroll("leaver"))
    does("people retire leaver")
    agent(url, SITE)
    assert states() == {SITE: "failed"}
