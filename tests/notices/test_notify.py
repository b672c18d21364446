"""What notify sends, and when."""

import errno
import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import time_machine

from agents import add_agent, agent
from inspkg import Workspace
from inspkg.notices.addresses import read_addresses
from inspkg.notices.notifier import notifying
from mailboxes import SECRET
from plant import (
    SITE,
    append,
    ask,
    bring_receipts,
    does,
    edit,
    enroll,
    failure,
    inspkg,
    order_file,
    release,
    release_folder,
    says,
    sql,
)
from services import until

ROLLBACK = f"{SITE} rolled back cap"


def later(**time):
    return time_machine.travel(datetime.now(UTC) + timedelta(**time))


def sent(*urls, **options):
    """Run notify as a new start of the program, and return the kinds that it sent."""
    return [each["kind"] for each in ask("notify --once", *urls, **options)["sent"]]


def summarize_today(**counts):
    today = datetime.now(UTC).astimezone().date()
    Path("log.csv").write_text("time,site,score,decision\n")
    for decision, count in counts.items():
        score = "" if decision == "ERROR" else "0.2"
        append("log.csv", f"{today} 23:59:59,{SITE},{score},{decision}\n" * count)
    says("summarize cap log.csv")


def end_threshold_tomorrow():
    tomorrow = datetime.now(UTC).astimezone().date() + timedelta(days=1)
    does(f"threshold set cap reject=0.45 --until {tomorrow}", why="Trial of a new lamp")


def outbox():
    (path,) = Path(os.environ["INSPKG_HOME"]).glob("notices/*/outbox.json")
    return path


def test_mail_and_webhook_get_each_kind_once_although_they_were_down(updated, mail, hook):
    urls = (mail.url(), hook.url)
    assert sent(*urls) == []
    does("rollback --station station", why="Too many rejects")
    edit(release_folder() / "manifest.json", "cap", "cup")
    says("station check --station station", code=1)
    does("site add far --dir far")
    Path("far").rename("unplugged")
    summarize_today(ERROR=30)
    does("export cap")
    does("revoke cap@1")
    does("policy --approval on")
    end_threshold_tomorrow()

    with later(days=2):
        down = ask("notify --once", *urls, code=3)
        assert (down["sent"], down["waiting"]) == ([], 14)
        Path("unplugged").rename("far")  # What has ended since then is still sent.
        hook.start()
        kinds = ["approval", "drift", "failed", "overdue", "revoked", "rollback", "silent"]
        assert sorted(sent(*urls, code=3)) == kinds
        mail.start()
        assert sorted(sent(*urls)) == kinds
        assert sent(*urls) == []

    assert mail.titles == hook.titles
    assert len(set(mail.titles)) == 7
    for text in ("".join(each.get_content() for each in mail.mails), str(hook.posts)):
        for fact in ("Too many rejects", "cap@2", "30 of 30", "Trial of a new lamp", "cap@3"):
            assert fact in text
    files = [path for path in Path("..").rglob("*") if path.is_file()]
    stored = b"".join(path.read_bytes() for path in files) + str(down).encode()
    assert outbox().resolve() in map(Path.resolve, files)
    for secret in (SECRET, "plant.test", "127.0.0.1"):
        assert secret.encode() not in stored


def test_a_condition_is_sent_again_only_after_it_has_ended(running, hook):
    hook.start()
    with notifying(None, read_addresses([hook.url])) as notifier:
        for times in (1, 2):
            Path("station").rename("unplugged")
            assert [len(notifier.run_once().sent) for _ in range(2)] == [1, 0]
            Path("unplugged").rename("station")
            notifier.run_once()
            assert hook.titles == [f"No contact with {SITE}"] * times


def test_an_old_problem_hides_no_new_one_and_outlasts_a_time_without_contact(running, hook):
    hook.start()
    does("revoke cap@1")
    edit("station/active.json", '"version": 1', '"version": 7')
    assert sent(hook.url) == ["failed", "revoked"]
    Path("station").rename("unplugged")
    assert sent(hook.url) == ["silent"]
    Path("unplugged").rename("station")
    assert sent(hook.url) == []
    assert '"version": 7' in Path("station/active.json").read_text()  # notify repairs nothing.


def test_a_first_start_sends_no_history_and_a_later_start_misses_nothing(updated, hook):
    hook.start()
    does("rollback --station station", why="long ago")
    does(f"apply cap@2 --site {SITE} --again")
    with later(days=400):
        assert sent(hook.url) == []
        does(f"rollback --site {SITE}", why="while notify was off")
        does(f"apply cap@2 --site {SITE} --again")
    with later(days=800):
        assert sent(hook.url) == ["rollback"]
    assert "while notify was off" in hook.posts[0]["message"]


@pytest.mark.slow
def test_an_approval_waits_until_another_person_gives_it(running, hook):
    hook.start()
    does("policy --approval on")
    assert sent(hook.url) == []  # cap@1 was applied before that rule.
    does("export cap")
    assert sent(hook.url) == ["approval"]
    colleague = enroll("colleague")
    does("decline cap@2", home=colleague)
    assert sent(hook.url) == ["declined"]
    inspkg("approve cap@2 --meaning checked", home=colleague)
    assert sent(hook.url) == sent(f"{hook.url}/new") == []


def test_a_drift_alarm_is_sent_again_only_after_a_good_day(running, hook):
    hook.start()
    with notifying(None, read_addresses([hook.url])) as notifier:
        days = [("ERROR", 1), ("OK", 0), ("ERROR", 1), ("ERROR", 0)]
        for day, (decision, count) in enumerate(days):
            with later(days=day):
                summarize_today(**{decision: 300})
                assert len(notifier.run_once().sent) == count
                assert notifier.run_once().sent == []


@pytest.mark.slow
def test_a_failed_store_stops_only_the_check_for_drift(updated, hook):
    hook.start()
    summarize_today(ERROR=30)
    does("rollback --station station")
    Path(".inspkg/files").rename("files")
    assert sent(hook.url, code=3) == ["rollback", "unchecked"]
    Path("files").rename(".inspkg/files")
    assert sent(hook.url) == ["drift"]


def test_a_running_notify_outlasts_the_loss_of_its_registry(updated, hook):
    Path("station").rename("unplugged")
    with notifying(".inspkg", read_addresses([hook.url])) as notifier:
        assert notifier.run_once().waiting == 1
        hook.start()
        Path(".inspkg").rename("gone")
        kinds = [[each.kind for each in notifier.run_once().sent] for _ in range(3)]
        assert kinds == [["silent"], ["unchecked"], []]
        does("rollback --station unplugged")
        Path("gone").rename(".inspkg")
        assert notifier.run_once().sent == []
        Path("unplugged").rename("station")
        assert [each.title for each in notifier.run_once().sent] == [ROLLBACK]


def test_an_account_with_no_key_that_cannot_write_says_what_it_cannot_see(updated, hook, tmp_path):
    hook.start()
    viewer = tmp_path / "viewer"
    does("rollback --station station")
    refuse = "BEFORE INSERT ON entry BEGIN SELECT RAISE(ABORT, 'read only'); END"
    sql(f"CREATE TRIGGER read_only {refuse}", guarded=True)
    assert sent(hook.url, home=viewer, code=3) == ["unchecked"]
    sql("DROP TRIGGER read_only", guarded=True)
    assert sent(hook.url, home=viewer) == ["rollback"]
    assert not (viewer / "key.pem").exists()


def test_a_second_process_and_a_damaged_outbox_are_refused(registry, hook):
    with notifying(None, read_addresses([hook.url])) as first:
        first.run_once()
        assert failure("notify --once", hook.url, code=3) == "AlreadyNotifying"
    outbox().write_text("{")
    assert failure("notify --once", hook.url, code=3) == "OutboxDamaged"


def test_a_corrected_password_gets_what_the_wrong_one_could_not_send(updated, mail):
    mail.start()
    does(f"rollback --site {SITE}")
    (problem,) = ask("notify --once", mail.url("old-password"), code=3)["problems"]
    assert "535" in problem
    assert sent(mail.url()) == ["rollback"]


def test_a_message_that_is_always_refused_blocks_no_other(updated, hook):
    hook.start()
    hook.refuses = lambda post: "rolled back" in post["title"]
    does("rollback --station station")
    does("revoke cap@1")
    done = ask("notify --once", f"{hook.url}?optional=yes", code=3)
    assert ([each["kind"] for each in done["sent"]], done["waiting"]) == (["revoked"], 1)
    assert "400" in done["problems"][0]


@pytest.mark.slow
def test_a_full_disk_stops_no_notice_and_repeats_none(updated, hook, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    hook.start()
    does(f"rollback --site {SITE}")
    with notifying(None, read_addresses([hook.url])) as notifier:
        monkeypatch.setattr("inspkg_packager.base.disk.write", full)
        assert [len(notifier.run_once().problems) for _ in range(2)] == [1, 1]
    assert hook.titles == [ROLLBACK]


@pytest.mark.slow
def test_a_rollback_that_is_carried_in_weeks_later_is_sent(offline, hook):
    hook.start()
    release(0.52, apply=False)
    inspkg(f"station install {order_file('cap@2')} --station station")
    does("rollback --station station")
    with later(days=40):
        assert sent(hook.url) == []  # A site with no network is never silent.
        inspkg(f"station install {order_file('cap@1')} --station station", code=None)
        bring_receipts()
        assert "rollback" in sent(hook.url)


@pytest.mark.slow
def test_a_rollback_after_a_restore_is_sent(updated, hook):
    hook.start()
    says("backup b.zip")
    for reject in (0.51, 0.53, 0.54):
        does(f"threshold set cap reject={reject}")
    assert sent(hook.url) == []
    shutil.rmtree(".inspkg")
    says("restore b.zip")
    assert failure("notify --once", hook.url) == "LedgerCutOff"
    does("resume")
    does(f"rollback --site {SITE}")
    assert sent(hook.url) == ["rollback"]


@pytest.mark.slow
def test_an_agent_that_stops_calling_is_silent(server, hook):
    hook.start()
    add_agent(server, SITE)
    agent(server, SITE)
    until(lambda: Workspace.open().heartbeats())
    assert sent(hook.url) == []
    with later(minutes=10):
        assert sent(hook.url) == ["silent"]


@pytest.mark.slow
def test_a_process_that_is_killed_loses_nothing_and_logs_no_address(updated, mail, hook, processes):
    hook.start()
    Path("addresses.txt").write_text(f"{mail.url()}\n{hook.url}\n")
    line = "notify --addresses addresses.txt --interval 0.1"
    first = processes.start(line, "notify.log")
    does("rollback --station station")
    until(lambda: "Sent to address 2" in Path("notify.log").read_text())
    first.kill()
    first.wait()
    mail.start()
    processes.start(line, "notify.log")
    until(lambda: mail.mails)
    assert mail.titles == hook.titles == [ROLLBACK]
    log = Path("notify.log").read_text()
    assert log.count("waiting for address 1") == 1
    assert [text for text in (SECRET, "plant.test", "127.0.0.1") if text in log] == []
