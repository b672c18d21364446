from contextlib import closing

import pytest
from apprise import NotifyBase

from mailboxes import MailServer, Webhook


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    """Apprise waits between two messages, and a proxy must not get a request for loopback."""
    monkeypatch.setattr(NotifyBase, "request_rate_per_sec", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("INSPKG_NOTIFY_URLS", raising=False)


@pytest.fixture
def mail():
    with closing(MailServer()) as server:
        yield server


@pytest.fixture
def hook():
    with closing(Webhook()) as server:
        yield server
