"""Addresses stay secret, and users' text stays text."""

import html
import logging
import re
from logging.handlers import BufferingHandler
from pathlib import Path

import pytest
from apprise.plugins.slack import NotifySlack

from inspkg.notices.addresses import read_addresses
from inspkg.notices.notice import messages_of, new_notice
from mailboxes import SECRET
from plant import ask, inspkg
from services import write_certificate

MARKUP = "<!channel> <at>boss</at> <b>불량</b> & [click](http://127.0.0.1/) *now* \\n :fire:"


def send(url, text=f"{MARKUP}\r\nBcc: other@plant.test\u202e"):
    (address,) = read_addresses([url])
    (message,) = messages_of([new_notice("rollback", title="라인_1 rolled back cap", text=text)])
    assert address.send(message) is None


def test_text_stays_text_in_mail(mail):
    mail.start()
    send(mail.url())
    send(mail.url(options="&format=html"))
    plain, rich = mail.mails
    assert mail.titles == ["라인_1 rolled back cap"] * 2
    assert plain["Bcc"] is None
    assert plain.get_content_type() == "text/plain"
    assert plain.get_content().splitlines()[0].strip() == f"{MARKUP}  Bcc: other@plant.test"
    page = rich.get_body(["html"]).get_content()
    assert set(re.findall(r"<(\w+|!)", page)) <= {"br"}
    assert MARKUP in html.unescape(page).replace("\xa0", " ")


def test_text_stays_text_in_slack(hook, monkeypatch):
    hook.start()
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://127.0.0.1:{hook.port}")
    send("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ")
    (post,) = hook.posts
    text = post["attachments"][0]["text"]
    assert post["mrkdwn"] is False
    assert "<" not in text
    assert MARKUP in html.unescape(text)
    assert "github" not in str(post)


def test_text_stays_text_in_teams_and_is_not_cut(hook):
    write_certificate()
    hook.start(tls=("tls.pem", "tls.key"))
    url = f"workflows://127.0.0.1:{hook.port}/workflow/signature"
    (problem,) = ask("notify --test", url, code=3)["problems"]
    assert "certificate" in problem
    send(f"{url}?verify=no", text=MARKUP + " word" * 250 + " END")
    cards = [post["attachments"][0]["content"] for post in hook.posts]
    text = " ".join(card["body"][-1]["text"] for card in cards)
    assert [card for card in cards if "entities" in card["msteams"]] == []
    assert re.findall(r"(?<!\\)[<\[*]", text) == []
    assert MARKUP in re.sub(r"\\(.)", r"\1", text)
    assert "END" in text


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ([f"https://127.0.0.1/{SECRET}"], "BadAddress"),
        ([SECRET], "BadAddress"),
        ([f"mailto://me:{SECRET}@[127.0.0.1"], "BadAddress"),
        ([f"mailto://{SECRET}@127.0.0.1?from=a@a.test&to=b@a.test,c@a.test"], "SeveralRecipients"),
        ([f"mailto://{SECRET}@127.0.0.1?from=a@a.test&cc=b@a.test"], "SeveralRecipients"),
        (["--addresses", f"json://127.0.0.1/{SECRET}"], "BadInput"),
        ([], "BadInput"),
    ],
)
def test_a_wrong_address_is_refused_and_not_shown(words, error, monkeypatch):
    logged = BufferingHandler(100)  # caplog also listens to loggers that do not propagate.
    monkeypatch.setattr(logging.root, "handlers", [logged])
    done = inspkg("--json notify --once", *words, code=2)
    assert f'"type": "{error}"' in done.stdout
    assert SECRET not in done.output
    assert logged.buffer == []


def test_addresses_come_from_a_variable_and_a_file(mail, hook, monkeypatch):
    mail.start()
    hook.start()
    monkeypatch.setenv("INSPKG_NOTIFY_URLS", f"{hook.url} {hook.url}/second?retry=2")
    Path("addresses.txt").write_text(f"# Quality\r\n{mail.url()}\r\n\r\n{hook.url}", "utf-8-sig")
    assert len(ask("notify --test --addresses addresses.txt")["sent"]) == 3
    assert (mail.titles, hook.titles) == (["Test message"], ["Test message"] * 2)
